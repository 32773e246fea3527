//! Statements with their arguments. Values are always bound, never written into the text.

use std::fmt::Display;
use std::str::FromStr;

use sqlx::any::AnyRow;
use sqlx::{Any, AssertSqlSafe, Executor, Row as _};

use crate::domain::error::{Error, Kind, Result};
use crate::domain::text::visible;
use crate::domain::time::Time;

/// The two column types, which both databases treat alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    Int(i64),
}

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

#[derive(Default)]
pub struct Sql {
    text: String,
    args: Vec<Value>,
}

/// A statement in which each `?` takes the next of `args`.
pub fn sql(text: &str, args: impl IntoIterator<Item = Value>) -> Sql {
    Sql::default().and(text, args)
}

impl Sql {
    /// Appends more text, as [`sql`] takes it.
    pub fn and(mut self, text: &str, args: impl IntoIterator<Item = Value>) -> Sql {
        let mut args = args.into_iter();
        self.text.push(' ');
        for (at, part) in text.split('?').enumerate() {
            if at > 0 {
                self.args.push(args.next().expect("an argument for each `?`"));
                self.text += &format!("${}", self.args.len());
            }
            self.text += part;
        }
        self
    }

    pub fn after(self, words: &str) -> Sql {
        Sql { text: format!("{words} {}", self.text), ..self }
    }

    /// Appends `(a, b, c)`.
    pub fn list(self, values: impl IntoIterator<Item = Value>) -> Sql {
        let values: Vec<Value> = values.into_iter().collect();
        self.and(&format!("({})", vec!["?"; values.len()].join(", ")), values)
    }

    /// Appends `(a, b), (c, d)`.
    pub fn rows(self, rows: impl IntoIterator<Item = Vec<Value>>) -> Sql {
        rows.into_iter().enumerate().fold(self, |sql, (at, row)| sql.and(if at > 0 { "," } else { "" }, []).list(row))
    }

    fn query(self) -> sqlx::query::Query<'static, Any, sqlx::any::AnyArguments> {
        self.args.into_iter().fold(sqlx::query(AssertSqlSafe(self.text)), |query, value| match value {
            Value::Text(text) => query.bind(text),
            Value::Int(number) => query.bind(number),
        })
    }

    /// Returns how many rows it changed.
    pub async fn run<'c>(self, db: impl Executor<'c, Database = Any>) -> Result<u64> {
        Ok(self.query().execute(db).await?.rows_affected())
    }

    pub async fn all<'c, T>(
        self,
        db: impl Executor<'c, Database = Any>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query().fetch_all(db).await?.into_iter().map(|row| read(&Row(row))).collect()
    }

    pub async fn first<'c, T>(
        self,
        db: impl Executor<'c, Database = Any>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(db, read).await?.into_iter().next())
    }
}

pub struct Row(AnyRow);

impl Row {
    pub fn int(&self, column: &str) -> Result<i64> {
        Ok(self.0.try_get(column)?)
    }

    pub fn count(&self, column: &str) -> Result<usize> {
        Ok(self.int(column)?.try_into().unwrap_or_default())
    }

    pub fn time(&self, column: &str) -> Result<Time> {
        self.int(column).map(Time::from_millis)
    }

    /// SQLite lets anyone put bytes in a text column, and a verifier must still be able to read it.
    pub fn text(&self, column: &str) -> Result<String> {
        let bytes = |_| self.0.try_get::<Vec<u8>, _>(column).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(self.0.try_get(column).or_else(bytes)?)
    }

    pub fn parsed<T: FromStr>(&self, column: &str) -> Result<T> {
        let text = self.text(column)?;
        text.parse().map_err(|_| Kind::Damaged.because(format!("the store holds `{text}` in the column {column}")))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Error {
        let cause = match &error {
            sqlx::Error::Database(error) => error.message().to_owned(),
            sqlx::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        };
        Kind::Unavailable.because(format!("the store failed: {cause}"))
    }
}

/// Adds a test that `column` is one of `allowed`, unless that is empty.
pub fn among<T: Display>(query: Sql, column: &str, allowed: &[T]) -> Sql {
    if allowed.is_empty() { query } else { query.and(&format!("AND {column} IN"), []).list(allowed.iter().map(text)) }
}

/// `word` in lower case for `LIKE`, with `!` as its escape.
pub fn pattern(word: &str) -> String {
    visible(word).to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

/// The pattern for text in lower case that holds `word`.
pub fn like(word: &str) -> Value {
    text(format!("%{}%", pattern(word)))
}
