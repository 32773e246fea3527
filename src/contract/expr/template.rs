//! Strings with `${...}` in them, and tables of such strings.

use indexmap::IndexMap;
use toml::de::DeValue;

use super::eval::{Fault, Scope};
use super::{Expr, Names, path};
use crate::contract::source::Node;
use crate::domain::call::mask::Fields;
use crate::domain::value::error::Result;
use crate::domain::value::json::{Json, Object};

enum Part {
    Text(String),
    Hole(Expr),
}

pub struct Template(Vec<Part>);

impl Template {
    pub fn read(node: &Node, names: &Names) -> Result<Template> {
        let mut parts = Vec::new();
        let mut rest = node.str()?;
        while let Some((text, after)) = rest.split_once("${") {
            let end = closing_brace(after).ok_or_else(|| node.error("`${` is never closed"))?;
            parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
            parts.push(Part::Hole(Expr::compile(&after[..end], node, names)?));
            rest = &after[end + 1..];
        }
        parts.extend((!rest.is_empty()).then(|| Part::Text(rest.into())));
        Ok(Template(parts))
    }

    /// One of our own defaults.
    pub fn of(expression: &str) -> Template {
        Template(vec![Part::Hole(Expr::built_in(expression))])
    }

    /// A string that is one hole keeps the value's type.
    pub fn value(&self, scope: &Scope) -> Result<Json, Fault> {
        match self.0.as_slice() {
            [Part::Hole(expr)] => scope.value(expr),
            _ => self.text(scope).map(Json::String),
        }
    }

    pub fn text(&self, scope: &Scope) -> Result<String, Fault> {
        self.fill(|expr| scope.value(expr).map(|value| value.plain()))
    }

    /// Joins the text with what `hole` makes of each expression. A value is never evaluated again.
    pub fn fill(&self, mut hole: impl FnMut(&Expr) -> Result<String, Fault>) -> Result<String, Fault> {
        let filled = self.0.iter().map(|part| match part {
            Part::Text(text) => Ok(text.clone()),
            Part::Hole(expr) => hole(expr),
        });
        filled.collect()
    }

    pub fn is_one_hole(&self) -> bool {
        matches!(self.0.as_slice(), [Part::Hole(_)])
    }

    /// For each hole, all the fixed text before it.
    pub fn texts_before_holes(&self) -> Vec<String> {
        let (mut so_far, mut texts) = (String::new(), Vec::new());
        for part in &self.0 {
            match part {
                Part::Text(text) => so_far += text,
                Part::Hole(_) => texts.push(so_far.clone()),
            }
        }
        texts
    }

    pub fn fields_of(&self, variable: &str) -> Vec<String> {
        self.holes().flat_map(|expr| expr.fields_of(variable)).collect()
    }

    pub fn holes(&self) -> impl Iterator<Item = &Expr> {
        self.0.iter().filter_map(|part| match part {
            Part::Hole(expr) => Some(expr),
            Part::Text(_) => None,
        })
    }
}

/// Finds the `}` that ends an expression, past any in its own maps and strings.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut quote = None;
    let mut escaped = false;
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 => return Some(at),
            (None, '}') => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Any TOML value, with templates for its strings.
pub enum Tree {
    Fixed(Json),
    Text(Template),
    List(Vec<Tree>),
    Table(IndexMap<String, Tree>),
}

impl Tree {
    pub fn empty() -> Tree {
        Tree::Table(IndexMap::new())
    }

    pub fn read(node: &Node, names: &Names) -> Result<Tree> {
        Ok(match node.value() {
            DeValue::String(_) => Tree::Text(Template::read(node, names)?),
            DeValue::Array(_) => {
                Tree::List(node.items()?.iter().map(|item| Tree::read(item, names)).collect::<Result<_>>()?)
            }
            DeValue::Table(_) => Tree::read_table(node, names)?,
            _ => Tree::Fixed(literal(node)?),
        })
    }

    pub fn read_table(node: &Node, names: &Names) -> Result<Tree> {
        let entry = |entry: &Node| Ok((entry.key.to_owned(), Tree::read(entry, names)?));
        node.entries()?.iter().map(entry).collect::<Result<_>>().map(Tree::Table)
    }

    /// An absent optional parameter leaves its field out.
    pub fn value(&self, scope: &Scope) -> Result<Json, Fault> {
        self.build(scope, &Fault::is_absent_param)
    }

    /// Leaves out every field that cannot be worked out.
    pub fn known_part(&self, scope: &Scope) -> Json {
        self.build(scope, &|_| true).unwrap_or_default()
    }

    fn build(&self, scope: &Scope, skips: &impl Fn(&Fault) -> bool) -> Result<Json, Fault> {
        let kept = |tree: &Tree| Some(tree.build(scope, skips)).filter(|built| !built.as_ref().is_err_and(skips));
        match self {
            Tree::Fixed(json) => Ok(json.clone()),
            Tree::Text(template) => template.value(scope),
            Tree::List(items) => items.iter().filter_map(kept).collect::<Result<_, _>>().map(Json::Array),
            Tree::Table(fields) => (fields.iter())
                .filter_map(|(key, tree)| Some(kept(tree)?.map(|value| (key.clone(), value))))
                .collect::<Result<Object, _>>()
                .map(Json::Object),
        }
    }

    /// The keys, at any depth, whose value is just one of `fields` of the parameters.
    pub fn keys_for(&self, fields: &Fields) -> Vec<String> {
        let is_one = |tree: &Tree| match tree {
            Tree::Text(Template(parts)) if let [Part::Hole(expr)] = parts.as_slice() => {
                matches!(path(expr.tree()).as_deref(), Some(["params", rest @ ..]) if fields.holding(rest).is_some())
            }
            _ => false,
        };
        match self {
            Tree::List(items) => items.iter().flat_map(|item| item.keys_for(fields)).collect(),
            _ => self
                .entries()
                .flat_map(|(key, tree)| if is_one(tree) { vec![key.clone()] } else { tree.keys_for(fields) })
                .collect(),
        }
    }

    /// Whether an amount that goes in comes out in the same unit and currency.
    pub fn keeps_units(&self) -> bool {
        let converts = |expr: &Expr| super::functions::CONVERTING.iter().any(|name| expr.calls(name));
        !matches!(self, Tree::Text(template) if template.holes().any(converts))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Tree)> {
        match self {
            Tree::Table(fields) => Some(fields),
            _ => None,
        }
        .into_iter()
        .flatten()
    }

    /// Its strings, at any depth.
    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Tree::Fixed(_) => Vec::new(),
            Tree::Text(template) => vec![template],
            Tree::List(items) => items.iter().flat_map(Tree::templates).collect(),
            Tree::Table(fields) => fields.values().flat_map(Tree::templates).collect(),
        }
    }

    pub fn fields_of(&self, variable: &str) -> Vec<String> {
        self.templates().into_iter().flat_map(|template| template.fields_of(variable)).collect()
    }
}

/// A TOML scalar as JSON, with the digits that it was written with.
pub fn literal(node: &Node) -> Result<Json> {
    let json = match node.value() {
        DeValue::String(text) => Some(text.as_ref().into()),
        DeValue::Boolean(value) => Some(Json::Bool(*value)),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(Json::from),
        DeValue::Float(number) => Json::parse(number.as_str().trim_start_matches('+')).ok(),
        DeValue::Datetime(time) => Some(time.to_string().into()),
        DeValue::Array(_) | DeValue::Table(_) => None,
    };
    json.ok_or_else(|| node.error(format!("`{}` must be a string, a finite number or a boolean", node.key)))
}
