//! A CEL expression, checked against the names that are in scope where it stands.

use std::sync::{Arc, LazyLock};

use cel::Env;
use cel::common::ast::{CallExpr, EntryExpr, Expr as Node, IdedExpr, LiteralValue, operators};

use super::{functions, source};
use crate::domain::error::{Error, Kind, Result};
use crate::domain::text::{clip, suggest};

const LONGEST: usize = 4_000;
const DEEPEST: u16 = 24;
/// Unoptimised, the parser takes some 170 KiB of stack for each level.
const PARSER_STACK_BYTES: usize = 16 << 20;
const STEP_FIELDS: &[&str] = &["id", "sent_at"];
const MESSAGE_FIELDS: &[&str] = &["recipients", "domains", "subject", "text", "links", "link_hosts"];
const RUN_FIELDS: &[&str] = &["id", "kind", "goal", "agent", "on_behalf_of", "steps", "targets"];
const TYPE_NAMES: &[&str] = &["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"];
const FUNCTIONS: &[&str] = &[
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "string",
    "int",
    "uint",
    "double",
    "bool",
    "bytes",
    "type",
    "dyn",
    "charAt",
    "indexOf",
    "lastIndexOf",
    "lowerAscii",
    "upperAscii",
    "replace",
    "split",
    "substring",
    "trim",
    "join",
];

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).expect("the strings extension fits the standard library");
    Arc::new(env)
});

/// The names that an expression may use.
#[derive(Clone, Default)]
pub struct Names<'a> {
    pub variables: Vec<&'a str>,
    pub params: Vec<&'a str>,
    /// The fields of `before`, where the read lists them.
    pub state: Option<Vec<&'a str>>,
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
    tree: IdedExpr,
}

impl Expr {
    /// One of our own defaults.
    pub fn built_in(text: &str) -> Expr {
        Expr { text: text.to_owned(), tree: ENV.parser().parse(text).expect("a built-in expression parses") }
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
        let tree = parse(text).map_err(|errors| {
            let why =
                errors.errors.first().map_or("", |error| error.msg.split(" expecting").next().unwrap_or_default());
            Kind::Invalid.because(format!("`{}` is not a valid expression: {why}", clip(text, 80)))
        })?;
        check(&tree, names)?;
        Ok(Expr { text: text.trim().to_owned(), tree })
    }

    pub fn tree(&self) -> &IdedExpr {
        &self.tree
    }

    pub fn calls(&self, function: &str) -> bool {
        self.tree.references().has_function(function)
    }

    /// The paths that it uses under `variable`, such as `id` for `result.id`.
    pub fn fields_of(&self, variable: &str) -> Vec<String> {
        let mut fields = Vec::new();
        let mut pending = vec![self.tree()];
        while let Some(node) = pending.pop() {
            match path(node).as_deref() {
                Some([root, rest @ ..]) if *root == variable => fields.push(rest.join(".")),
                _ => pending.extend(children(node)),
            }
        }
        fields
    }
}

fn parse(text: &str) -> Result<IdedExpr, cel::ParseErrors> {
    let parse = || ENV.parser().max_recursion_depth(DEEPEST).parse(text);
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => parse(),
        }
    })
}

/// `a.b["c"]` as its three names.
pub fn path(node: &IdedExpr) -> Option<Vec<&str>> {
    let (operand, field) = match &node.expr {
        Node::Ident(name) => return Some(vec![name]),
        Node::Select(select) => (&*select.operand, select.field.as_str()),
        Node::Call(call) if call.func_name == operators::INDEX => match call.args.as_slice() {
            [operand, IdedExpr { expr: Node::Literal(LiteralValue::String(key)), .. }] => (operand, key.inner()),
            _ => return None,
        },
        _ => return None,
    };
    Some([path(operand)?, vec![field]].concat())
}

fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    match &node.expr {
        Node::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Node::Comprehension(it) => vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result],
        Node::List(list) => list.elements.iter().collect(),
        Node::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Node::Select(select) => vec![&select.operand],
        Node::Ident(_) | Node::Literal(_) | Node::Struct(_) | Node::Unspecified => Vec::new(),
    }
}

/// A slip in a name must not wait until an agent's request to show.
fn check<'a>(node: &'a IdedExpr, names: &Names<'a>) -> Result<()> {
    let unknown = |what: &str, word: &str, known: &[&str]| match known.contains(&word) {
        true => Ok(()),
        false => Err(Kind::Invalid.because(format!("`{word}` is not {what}")).hint(suggest(word, known))),
    };
    match (&node.expr, path(node).as_deref()) {
        (Node::Ident(name), _) if TYPE_NAMES.contains(&name.as_str()) => {}
        (Node::Ident(name), _) => unknown("in scope here", name, &names.variables)?,
        (_, Some(["params", name])) => unknown("a parameter of this action", name, &names.params)?,
        (_, Some(["before", name])) if let Some(state) = &names.state => {
            unknown("a field of the read's `state`", name, state)?
        }
        (_, Some(["message", name])) => unknown("a field of `message`", name, MESSAGE_FIELDS)?,
        (_, Some(["step", name])) => unknown("a field of `step`", name, STEP_FIELDS)?,
        (_, Some(["run", name])) => unknown("a field of `run`", name, RUN_FIELDS)?,
        (Node::Call(call), _) if call.func_name.starts_with(char::is_alphabetic) => {
            let ours = functions::OURS.iter().map(|(name, _)| name);
            unknown("a function", &call.func_name, &Vec::from_iter(FUNCTIONS.iter().chain(ours).copied()))?;
            check_arguments(call)?;
        }
        (Node::Comprehension(it), _) => {
            let inner = names.with(&[&it.iter_var, &it.accu_var]);
            return children(node).into_iter().try_for_each(|child| check(child, &inner));
        }
        _ => {}
    }
    children(node).into_iter().try_for_each(|child| check(child, names))
}

fn check_arguments(call: &CallExpr) -> Result<()> {
    let Some(arguments) = functions::arguments_of(&call.func_name) else { return Ok(()) };
    let most = arguments.split(',').count();
    if call.target.is_some() || !(most - arguments.matches('[').count()..=most).contains(&call.args.len()) {
        return Err(Kind::Invalid.because(format!("it is called as `{}({arguments})`", call.func_name)));
    }
    match call.args.last().filter(|_| call.func_name == "convert") {
        Some(rate) if !is_read_from(rate, "before") => Err(Kind::Invalid
            .because("a rate must be a field of `before`, so that no agent can choose it")
            .hint("Add it to the read's `state`.")),
        _ => Ok(()),
    }
}

fn is_read_from(node: &IdedExpr, variable: &str) -> bool {
    match &node.expr {
        Node::Ident(name) => name == variable,
        Node::Select(select) => is_read_from(&select.operand, variable),
        Node::Call(call) if call.func_name == operators::INDEX => is_read_from(&call.args[0], variable),
        _ => false,
    }
}
