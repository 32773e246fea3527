//! A CEL expression, checked against the names that are in scope where it stands.

pub mod condition;
pub mod eval;
pub mod functions;
pub mod syntax;
pub mod template;
pub mod vars;

use rust_decimal::Decimal;

use super::source;
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::money::MinorUnits;
use crate::domain::value::text::{clip, suggest};
use eval::Value;
use syntax::{Call, Node, Operator};

pub use syntax::path;

const LONGEST: usize = 4_000;
const STEP_FIELDS: &[&str] = &["id", "key", "sent_at"];
const MESSAGE_FIELDS: &[&str] = &["recipients", "domains", "subject", "text", "links", "link_hosts"];
const RUN_FIELDS: &[&str] = &["id", "kind", "goal", "agent", "on_behalf_of", "steps", "targets"];

/// Every function that an expression may call: CEL's own, and those that we add.
pub fn function_names() -> Vec<&'static str> {
    eval::standard_functions().chain(functions::OURS.iter().map(|(name, _)| *name)).collect()
}

/// The names that an expression may use, and what is known of them where it stands.
#[derive(Clone, Default)]
pub struct Names<'a> {
    pub variables: Vec<&'a str>,
    pub params: Vec<&'a str>,
    /// The fields of `before`, where the read lists them.
    pub state: Option<Vec<&'a str>>,
    /// Those of `params` that have the type `decimal`.
    pub decimal_params: Vec<&'a str>,
    /// Those that may hold slashes in a path.
    pub params_with_slashes: Vec<&'a str>,
    /// How the system that the expression belongs to counts money.
    pub minor_units: MinorUnits,
}

impl<'a> Names<'a> {
    pub fn with(&self, more: &[&'a str]) -> Names<'a> {
        Names { variables: [&self.variables, more].concat(), ..self.clone() }
    }

    pub fn with_reply(&self) -> Names<'a> {
        self.with(&["status", "headers", "body", "is_error"])
    }
}

pub struct Expr {
    pub text: String,
    tree: Node,
    pub(super) minor_units: MinorUnits,
}

impl Expr {
    /// One of our own defaults.
    pub fn built_in(text: &str) -> Expr {
        let tree = syntax::parse(text, &[]).expect("a built-in expression parses");
        Expr { text: text.to_owned(), tree, minor_units: MinorUnits::default() }
    }

    /// A whole value that is an expression. `${...}` around it is allowed.
    pub fn read(node: &source::Node, names: &Names) -> Result<Expr> {
        let text = node.str()?.trim();
        Expr::compile(text.strip_prefix("${").and_then(|text| text.strip_suffix('}')).unwrap_or(text), node, names)
    }

    pub fn compile(text: &str, node: &source::Node, names: &Names) -> Result<Expr> {
        Expr::parse(text, names).map_err(|error| Error { hint: error.hint, ..node.error(error.cause) })
    }

    pub fn parse(text: &str, names: &Names) -> Result<Expr> {
        if text.len() > LONGEST {
            return Err(Kind::Invalid.because(format!("an expression may have at most {LONGEST} bytes")));
        }
        let tree = syntax::parse(text, &names.decimal_params)
            .map_err(|why| Kind::Invalid.because(format!("`{}` is not a valid expression: {why}", clip(text, 80))))?;
        check(&tree, names)?;
        Ok(Expr { text: text.trim().to_owned(), tree, minor_units: names.minor_units.clone() })
    }

    pub fn tree(&self) -> &Node {
        &self.tree
    }

    pub fn calls(&self, function: &str) -> bool {
        calls(&self.tree, function)
    }

    /// Each parameter that it holds against a number with `<` or `>`, and that number.
    pub fn bounds_on_params(&self) -> Vec<(&str, Decimal)> {
        use Operator::{Greater, GreaterOrEqual, Less, LessOrEqual};
        let mut bounds = Vec::new();
        let mut pending = vec![self.tree()];
        while let Some(node) = pending.pop() {
            if let Node::Binary(Less | LessOrEqual | Greater | GreaterOrEqual, sides) = node
                && let [side, Node::Literal(Value::Number(number))] | [Node::Literal(Value::Number(number)), side] =
                    &**sides
                && let Some(["params", name]) = path(side).as_deref()
            {
                bounds.extend(number.to_decimal().ok().map(|number| (*name, number)));
            }
            pending.extend(node.children());
        }
        bounds
    }

    /// The paths that it uses under `variable`, such as `id` for `result.id`.
    pub fn fields_of(&self, variable: &str) -> Vec<String> {
        let mut fields = Vec::new();
        let mut pending = vec![self.tree()];
        while let Some(node) = pending.pop() {
            match path(node).as_deref() {
                Some([root, rest @ ..]) if *root == variable => fields.push(rest.join(".")),
                _ => pending.extend(node.children()),
            }
        }
        fields
    }
}

/// A slip in a name must not wait until an agent's request to show.
fn check<'a>(node: &'a Node, names: &Names<'a>) -> Result<()> {
    match (node, path(node).as_deref()) {
        (Node::Name(name), _) if eval::type_named(name).is_some() => {}
        (Node::Name(name), _) => require_known("in scope here", name, &names.variables)?,
        (_, Some(["params", name])) => require_known("a parameter of this action", name, &names.params)?,
        (_, Some(["before", name])) if let Some(state) = &names.state => {
            require_known("a field of the read's `state`", name, state)?
        }
        (_, Some(["message", name])) => require_known("a field of `message`", name, MESSAGE_FIELDS)?,
        (_, Some(["step", name])) => require_known("a field of `step`", name, STEP_FIELDS)?,
        (_, Some(["run", name])) => require_known("a field of `run`", name, RUN_FIELDS)?,
        (Node::Call(call), _) => check_call(call)?,
        (Node::Loop(each), _) => {
            check(&each.range, names)?;
            let inner = names.with(&[&each.variable]);
            if let Some(test) = &each.only_if {
                check(test, &inner)?;
            }
            return check(&each.body, &inner);
        }
        _ => {}
    }
    node.children().into_iter().try_for_each(|child| check(child, names))
}

fn require_known(what: &str, word: &str, known: &[&str]) -> Result<()> {
    if known.contains(&word) {
        return Ok(());
    }
    Err(Kind::Invalid.because(format!("`{word}` is not {what}")).hint(suggest(word, known)))
}

fn check_call(call: &Call) -> Result<()> {
    require_known("a function", &call.name, &function_names())?;
    let Some(arguments) = functions::arguments_of(&call.name) else { return Ok(()) };
    let most = arguments.split(',').count();
    let least = most - arguments.matches('[').count();
    if call.is_method || !(least..=most).contains(&call.arguments.len()) {
        return Err(Kind::Invalid.because(format!("it is called as `{}({arguments})`", call.name)));
    }
    match call.arguments.last() {
        Some(rate) if call.name == "convert" && !is_read_from(rate, "before") => Err(Kind::Invalid
            .because("a rate must be a field of `before`, so that no agent can choose it")
            .hint("Add it to the read's `state`.")),
        _ => Ok(()),
    }
}

fn is_read_from(node: &Node, variable: &str) -> bool {
    match node {
        Node::Name(name) => name == variable,
        Node::Index { operand, .. } => is_read_from(operand, variable),
        _ => false,
    }
}

fn calls(node: &Node, function: &str) -> bool {
    let is_the_call = matches!(node, Node::Call(call) if call.name == function);
    is_the_call || node.children().into_iter().any(|child| calls(child, function))
}
