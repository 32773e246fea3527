//! The tree of a CEL expression. The `cel` crate parses the text, and its tree is turned into ours,
//! which keeps macros as they were written and the digits of each number.

use cel::Env;
use cel::common::ast::{self, CallExpr, EntryExpr, IdedExpr, LiteralValue, SourceInfo, operators};

use super::eval::{Arithmetic, Number, Value};

/// What stands before the dot in a function's name.
const NAMESPACES: [&str; 2] = ["base64", "xml"];
const DEEPEST: u16 = 24;
/// Unoptimised, the parser takes some 170 KiB of stack for each level.
const PARSER_STACK_BYTES: usize = 16 << 20;

pub enum Node {
    Literal(Value<'static>),
    /// A variable, or a type such as `int`.
    Name(String),
    /// `a.b` and `a[b]`, or if it is optional, `a.?b` and `a[?b]`.
    Index {
        operand: Box<Node>,
        key: Box<Node>,
        optional: bool,
    },
    /// `has(a.b)`, which holds the `a.b`.
    Has(Box<Node>),
    /// A parameter of the type `decimal`. It is a decimal even if it was given as `25`.
    DecimalParam(Box<Node>),
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    Not(Box<Node>),
    Negate(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    /// `test ? yes : no`
    Conditional(Box<[Node; 3]>),
    Call(Call),
    Loop(Box<Loop>),
}

/// An item of a list, or the value of a map's entry.
pub struct Element {
    pub node: Node,
    /// Whether it is marked with `?`, and so is left out if it is an empty optional.
    pub optional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Arithmetic(Arithmetic),
}

pub struct Call {
    pub name: String,
    /// Whether it is written as `a.f(b)`. Then `a` is the first of the arguments.
    pub is_method: bool,
    pub arguments: Vec<Node>,
}

/// A macro that goes through a list's items or a map's keys: `range.kind(variable, body)`.
pub struct Loop {
    pub kind: LoopKind,
    pub range: Node,
    pub variable: String,
    /// The middle argument of `map(x, test, body)`.
    pub only_if: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
}

/// `decimal_params` names the parameters of the type `decimal`.
pub fn parse(text: &str, decimal_params: &[&str]) -> Result<Node, String> {
    let parse = || {
        // This environment has no macros, so they stay in the tree as calls.
        let parser = Env::default().parser().max_recursion_depth(DEEPEST);
        let (tree, source) = parser.parse_with_source_info(text).map_err(first_error)?;
        Builder { source, decimal_params }.node(&tree)
    };
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => parse(),
        }
    })
}

/// `a.b["c"]` as its three names.
pub fn path(node: &Node) -> Option<Vec<&str>> {
    match node {
        Node::Name(name) => Some(vec![name]),
        Node::DecimalParam(param) => path(param),
        Node::Index { operand, key, optional: false } => {
            let Node::Literal(Value::String(field)) = &**key else { return None };
            let mut names = path(operand)?;
            names.push(field);
            Some(names)
        }
        _ => None,
    }
}

impl Node {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Node::Literal(_) | Node::Name(_) => Vec::new(),
            Node::Index { operand, key, .. } => vec![operand, key],
            Node::Has(inner) | Node::DecimalParam(inner) | Node::Not(inner) | Node::Negate(inner) => vec![inner],
            Node::List(items) => items.iter().map(|item| &item.node).collect(),
            Node::Map(entries) => entries.iter().flat_map(|(key, value)| [key, &value.node]).collect(),
            Node::Binary(_, sides) => sides.iter().collect(),
            Node::Conditional(parts) => parts.iter().collect(),
            Node::Call(call) => call.arguments.iter().collect(),
            Node::Loop(each) => [&each.range, &each.body].into_iter().chain(&each.only_if).collect(),
        }
    }
}

fn first_error(errors: cel::ParseErrors) -> String {
    let message = errors.errors.first().map_or("", |error| &error.msg);
    // What follows is a list of every token that could have stood there.
    message.split(" expecting").next().unwrap_or_default().to_owned()
}

struct Builder<'a> {
    source: SourceInfo,
    decimal_params: &'a [&'a str],
}

impl Builder<'_> {
    fn node(&self, tree: &IdedExpr) -> Result<Node, String> {
        match &tree.expr {
            ast::Expr::Literal(literal) => self.literal(literal, tree.id).map(Node::Literal),
            ast::Expr::Ident(name) => Ok(Node::Name(name.clone())),
            ast::Expr::Select(select) => {
                let field = Node::Literal(select.field.clone().into());
                Ok(self.index(self.node(&select.operand)?, field, false))
            }
            ast::Expr::List(list) => self.list(list),
            ast::Expr::Map(map) => self.map(map),
            ast::Expr::Call(call) => self.call(call),
            ast::Expr::Struct(_) | ast::Expr::Comprehension(_) | ast::Expr::Unspecified => {
                Err("there are no message types here. A map is written as {'key': value}".into())
            }
        }
    }

    fn literal(&self, literal: &LiteralValue, id: u64) -> Result<Value<'static>, String> {
        Ok(match literal {
            LiteralValue::Null => Value::Null,
            LiteralValue::Boolean(value) => Value::Bool(*value.inner()),
            LiteralValue::String(text) => text.inner().to_owned().into(),
            LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
            LiteralValue::Int(number) => Value::Number(Number::int(*number.inner())),
            LiteralValue::UInt(number) => Value::Number(Number::uint(*number.inner())),
            LiteralValue::Double(rounded) => {
                // The parser has rounded it to a binary float, so only its sign is taken from there.
                let sign = if rounded.inner().is_sign_negative() { "-" } else { "" };
                let number = self.token(id).and_then(|digits| Number::double(&format!("{sign}{digits}")));
                Value::Number(number.ok_or("a number is out of range")?)
            }
        })
    }

    fn token(&self, id: u64) -> Option<&str> {
        let (first, last) = self.source.offset_for(id)?;
        self.source.source.get(first as usize..=last as usize)
    }

    fn index(&self, operand: Node, key: Node, optional: bool) -> Node {
        let node = Node::Index { operand: Box::new(operand), key: Box::new(key), optional };
        let is_decimal = matches!(path(&node).as_deref(), Some(["params", name]) if self.decimal_params.contains(name));
        if is_decimal { Node::DecimalParam(Box::new(node)) } else { node }
    }

    fn list(&self, list: &ast::ListExpr) -> Result<Node, String> {
        let mut items = Vec::new();
        for (at, item) in list.elements.iter().enumerate() {
            items.push(Element { node: self.node(item)?, optional: list.optional_indices.contains(&at) });
        }
        Ok(Node::List(items))
    }

    fn map(&self, map: &ast::MapExpr) -> Result<Node, String> {
        let mut entries = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return Err("a map's entry needs a key".into()) };
            let value = Element { node: self.node(&entry.value)?, optional: entry.optional };
            entries.push((self.node(&entry.key)?, value));
        }
        Ok(Node::Map(entries))
    }

    fn call(&self, call: &CallExpr) -> Result<Node, String> {
        let name = call.func_name.trim_start_matches('.');
        if let Some(ast::Expr::Ident(namespace)) = call.target.as_ref().map(|target| &target.expr)
            && NAMESPACES.contains(&namespace.as_str())
        {
            let arguments = call.args.iter().map(|argument| self.node(argument)).collect::<Result<_, _>>()?;
            return Ok(Node::Call(Call { name: format!("{namespace}.{name}"), is_method: false, arguments }));
        }
        if let (Some(range), Some(kind)) = (&call.target, loop_kind(name)) {
            return self.each(kind, range, call);
        }
        let node = match (name, call.args.as_slice()) {
            (operators::HAS, [field]) if call.target.is_none() => match &field.expr {
                ast::Expr::Select(_) => Node::Has(Box::new(self.node(field)?)),
                _ => return Err("`has` takes a field, as in `has(body.error)`".into()),
            },
            (operators::INDEX, [operand, key]) => self.index(self.node(operand)?, self.node(key)?, false),
            (operators::OPT_INDEX | operators::OPT_SELECT, [operand, key]) => {
                self.index(self.node(operand)?, self.node(key)?, true)
            }
            (operators::LOGICAL_NOT, [operand]) => Node::Not(Box::new(self.node(operand)?)),
            (operators::NEGATE, [operand]) => Node::Negate(Box::new(self.node(operand)?)),
            (operators::CONDITIONAL, [test, yes, no]) => {
                Node::Conditional(Box::new([self.node(test)?, self.node(yes)?, self.node(no)?]))
            }
            (_, [left, right]) if let Some(operator) = binary_operator(name) => {
                Node::Binary(operator, Box::new([self.node(left)?, self.node(right)?]))
            }
            _ => {
                let arguments = call.target.as_deref().into_iter().chain(&call.args);
                let arguments = arguments.map(|argument| self.node(argument)).collect::<Result<_, _>>()?;
                Node::Call(Call { name: name.to_owned(), is_method: call.target.is_some(), arguments })
            }
        };
        Ok(node)
    }

    fn each(&self, kind: LoopKind, range: &IdedExpr, call: &CallExpr) -> Result<Node, String> {
        let misused = || format!("`{0}` is written as `list.{0}(name, expression)`", call.func_name);
        let (variable, only_if, body) = match call.args.as_slice() {
            [variable, body] => (variable, None, body),
            [variable, only_if, body] if kind == LoopKind::Map => (variable, Some(self.node(only_if)?), body),
            _ => return Err(misused()),
        };
        let ast::Expr::Ident(variable) = &variable.expr else { return Err(misused()) };
        let each = Loop { kind, range: self.node(range)?, variable: variable.clone(), only_if, body: self.node(body)? };
        Ok(Node::Loop(Box::new(each)))
    }
}

fn loop_kind(name: &str) -> Option<LoopKind> {
    match name {
        "all" => Some(LoopKind::All),
        "exists" => Some(LoopKind::Exists),
        "exists_one" | "existsOne" => Some(LoopKind::ExistsOne),
        "filter" => Some(LoopKind::Filter),
        "map" => Some(LoopKind::Map),
        _ => None,
    }
}

fn binary_operator(name: &str) -> Option<Operator> {
    Some(match name {
        operators::LOGICAL_AND => Operator::And,
        operators::LOGICAL_OR => Operator::Or,
        operators::EQUALS => Operator::Equal,
        operators::NOT_EQUALS => Operator::NotEqual,
        operators::LESS => Operator::Less,
        operators::LESS_EQUALS => Operator::LessOrEqual,
        operators::GREATER => Operator::Greater,
        operators::GREATER_EQUALS => Operator::GreaterOrEqual,
        operators::IN => Operator::In,
        operators::ADD => Operator::Arithmetic(Arithmetic::Add),
        operators::SUBSTRACT => Operator::Arithmetic(Arithmetic::Subtract),
        operators::MULTIPLY => Operator::Arithmetic(Arithmetic::Multiply),
        operators::DIVIDE => Operator::Arithmetic(Arithmetic::Divide),
        operators::MODULO => Operator::Arithmetic(Arithmetic::Remainder),
        _ => return None,
    })
}
