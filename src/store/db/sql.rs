//! Statements with their arguments. Values are always bound, never written into the text.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use sqlx::Row as _;
use sqlx::postgres::PgRow;

use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::text::visible;
use crate::domain::value::time::Time;
use crate::tasks::offload;

/// The two column types, which both databases treat alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    Int(i64),
}

/// A row's columns, with their values.
pub type Columns = Vec<(&'static str, Value)>;

pub fn text(value: impl Display) -> Value {
    Value::Text(value.to_string())
}

impl From<i64> for Value {
    fn from(number: i64) -> Value {
        Value::Int(number)
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Value {
        Value::Int(number.into())
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Value {
        Value::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Value {
        Value::Int(flag.into())
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Value {
        Value::Int(time.millis())
    }
}

/// Keeps a statement under both databases' limits on arguments.
pub const CHUNK: usize = 256;

/// More than any alphabet has, and within what SQLite can nest.
const MOST_LOWERED: usize = 64;

#[derive(Clone, Default)]
pub struct Sql {
    pub text: String,
    pub args: Vec<Value>,
}

pub struct Answer {
    pub rows: Vec<Row>,
    pub changed: u64,
}

/// A statement in which each `?` takes the next of `args`.
pub fn sql(text: &str, args: impl IntoIterator<Item = Value>) -> Sql {
    Sql::default().and(text, args)
}

impl Sql {
    /// Appends more text, as [`sql`] takes it.
    pub fn and(mut self, text: &str, args: impl IntoIterator<Item = Value>) -> Sql {
        self.text.push(' ');
        self.text += text;
        self.args.extend(args);
        self
    }

    pub fn then(self, more: Sql) -> Sql {
        self.and(&more.text, more.args)
    }

    /// `pieces` with `word`, such as `OR`, between them.
    pub fn joined(word: &str, pieces: impl IntoIterator<Item = Sql>) -> Sql {
        pieces.into_iter().reduce(|all, next| all.and(word, []).then(next)).unwrap_or_default()
    }

    pub fn in_brackets(self) -> Sql {
        self.after("(").and(")", [])
    }

    pub fn after(self, words: &str) -> Sql {
        Sql { text: format!("{words} {}", self.text), ..self }
    }

    /// Appends `(a, b, c)`.
    pub fn list(self, values: impl IntoIterator<Item = Value>) -> Sql {
        let known = self.args.len();
        let mut sql = self.and("(", values);
        (known..sql.args.len()).for_each(|at| sql.text += if at == known { "?" } else { ",?" });
        sql.and(")", [])
    }

    /// The same for `IN`. Values are repeated to give the list one of few lengths, so that few statements are prepared.
    pub fn set_of(self, values: impl ExactSizeIterator<Item = Value> + Clone) -> Sql {
        let length = values.len().next_power_of_two();
        self.list(values.cycle().take(length))
    }

    /// Appends `(a, b), (c, d)`.
    pub fn rows(self, rows: impl IntoIterator<Item = Vec<Value>>) -> Sql {
        rows.into_iter().enumerate().fold(self, |sql, (at, row)| sql.and(if at > 0 { "," } else { "" }, []).list(row))
    }

    pub(super) fn only_reads(&self) -> bool {
        ["SELECT", "WITH"].iter().any(|word| self.text.trim_start().starts_with(word))
    }

    /// Returns how many rows it changed.
    pub async fn run(self, db: impl Db) -> Result<u64> {
        Ok(db.ask(self).await?.changed)
    }

    pub async fn all<T>(self, db: impl Db, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows_from(db).await?.iter().map(read).collect()
    }

    pub async fn first<T>(self, db: impl Db, read: impl Fn(&Row) -> Result<T>) -> Result<Option<T>> {
        self.rows_from(db).await?.first().map(read).transpose()
    }

    async fn rows_from(self, db: impl Db) -> Result<Vec<Row>> {
        let rows = db.ask(self).await?.rows;
        offload::if_large(rows.iter().map(Row::bytes).sum()).await;
        Ok(rows)
    }
}

pub enum Row {
    /// The columns' names, and their values where those are of our two types.
    Sqlite(Arc<[String]>, Vec<Option<Value>>),
    Postgres(PgRow),
}

impl Row {
    fn cell<'a>(names: &[String], cells: &'a [Option<Value>], column: &str) -> Option<&'a Value> {
        cells[names.iter().position(|name| name == column)?].as_ref()
    }

    /// About how much text it holds.
    fn bytes(&self) -> usize {
        match self {
            Row::Sqlite(_, cells) => {
                cells.iter().map(|cell| if let Some(Value::Text(text)) = cell { text.len() } else { 0 }).sum()
            }
            Row::Postgres(row) => {
                (0..row.len()).filter_map(|at| Some(row.try_get_raw(at).ok()?.as_bytes().ok()?.len())).sum()
            }
        }
    }

    pub fn int(&self, column: &str) -> Result<i64> {
        match self {
            Row::Sqlite(names, cells) if let Some(Value::Int(number)) = Row::cell(names, cells, column) => Ok(*number),
            Row::Sqlite(..) => Err(failed(format!("the column {column} holds no number"))),
            Row::Postgres(row) => Ok(row.try_get(column)?),
        }
    }

    pub fn count(&self, column: &str) -> Result<usize> {
        Ok(self.int(column)?.try_into().unwrap_or_default())
    }

    pub fn time(&self, column: &str) -> Result<Time> {
        self.int(column).map(Time::from_millis)
    }

    pub fn str(&self, column: &str) -> Result<&str> {
        match self {
            Row::Sqlite(names, cells) if let Some(Value::Text(text)) = Row::cell(names, cells, column) => Ok(text),
            Row::Sqlite(..) => Err(failed(format!("the column {column} holds no text"))),
            Row::Postgres(row) => Ok(row.try_get(column)?),
        }
    }

    pub fn text(&self, column: &str) -> Result<String> {
        self.str(column).map(Into::into)
    }

    /// The first of `wanted` for which this row has another value, or none.
    pub fn first_difference(&self, wanted: &Columns) -> Option<&'static str> {
        let differs = |(name, value): &&(&str, Value)| match value {
            Value::Text(value) => self.str(name).ok() != Some(value),
            Value::Int(value) => self.int(name).ok() != Some(*value),
        };
        wanted.iter().find(differs).map(|(name, _)| *name)
    }

    /// `None` for empty text.
    pub fn text_if_any(&self, column: &str) -> Result<Option<String>> {
        Ok(Some(self.text(column)?).filter(|text| !text.is_empty()))
    }

    pub fn parsed<T: FromStr>(&self, column: &str) -> Result<T> {
        let text = self.str(column)?;
        text.parse().map_err(|_| Kind::Damaged.because(format!("the store holds `{text}` in the column {column}")))
    }
}

pub(super) fn failed(cause: impl Display) -> Error {
    Kind::Unavailable.because(format!("the store failed: {cause}"))
}

/// Adds a test that `column` is one of `allowed`, unless that is empty.
pub fn among<T: Display>(query: Sql, column: &str, allowed: &[T]) -> Sql {
    if allowed.is_empty() { query } else { query.and(&format!("AND {column} IN"), []).list(allowed.iter().map(text)) }
}

/// `word` in lower case for `LIKE`, with `!` as its escape.
pub fn pattern(word: &str) -> String {
    visible(word).to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

/// A test that `column` matches `pattern`, which is in lower case, whatever the column's case is. Both databases lower
/// only ASCII letters, so the other letters of the pattern are lowered one by one.
pub fn matches_any_case(column: &str, pattern: &str) -> Sql {
    let mut lowered = sql(&format!("LOWER({column})"), []);
    for letter in BTreeSet::from_iter(pattern.chars().filter(|letter| !letter.is_ascii() && letter.is_lowercase()))
        .into_iter()
        .take(MOST_LOWERED)
    {
        // `ß` has no capital of its own.
        if let [capital] = Vec::from_iter(letter.to_uppercase())[..] {
            lowered = lowered.after("REPLACE(").and(", ?, ?)", [text(capital), text(letter)]);
        }
    }
    lowered.and("LIKE ? ESCAPE '!'", [text(pattern)])
}

/// The pattern for text in lower case that holds `word`.
pub fn like(word: &str) -> Value {
    text(format!("%{}%", pattern(word)))
}

/// What a statement can be put to.
pub trait Db {
    fn ask(self, sql: Sql) -> impl Future<Output = Result<Answer>> + Send;
}

/// PostgreSQL refuses NUL in text, and these columns are only ever shown.
pub fn shown(words: &str) -> Value {
    text(visible(words))
}

pub fn or_empty(value: Option<impl std::fmt::Display>) -> Value {
    value.map_or(text(""), text)
}
