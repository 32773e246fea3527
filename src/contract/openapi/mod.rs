//! Drafts a contract from an OpenAPI description. Each write becomes an `external` action, and no guess loosens one.

mod document;
mod operation;
mod proposals;
mod request;
mod schema;
mod system;
mod toml_text;

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use url::Url;
use wildmatch::WildMatch;

use super::system::scaffold::{key, quoted};
use super::{Contract, refuse_written_credentials};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::limits;
use crate::domain::value::text::{count, list, suggest};
use document::{Document, text_of};
use operation::Operation;
use proposals::Neighbours;
use request::{Request, is_idempotency_header};
use toml_text::{brief, comment};

const PREAMBLE: &str = "\
# Drafted from an OpenAPI description. Each action is `external`, so each call waits for a person, and so does each lost
# reply. What could settle a doubt, allow a resend or send an undo is a guess, and is commented out. Check it as the line
# above it says, and then remove its `# `. Delete the actions that no agent needs.
";
const DESCRIPTION_CHARS: usize = 300;

pub struct Wanted<'a> {
    pub system: &'a str,
    /// Globs over an operation's id, its action's name, its path, or its method and path. None means all.
    pub only: &'a [String],
    pub fetched_from: Option<&'a Url>,
}

pub struct Drafted {
    pub text: String,
    pub skipped: Vec<Skipped>,
}

/// A write that a contract cannot express.
#[derive(Serialize)]
pub struct Skipped {
    pub operation: String,
    pub reason: String,
}

/// How much of the file's own words an action keeps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    NoDescriptions,
    OnlyTheActions,
    All,
}

pub fn draft(text: &str, wanted: &Wanted) -> Result<Drafted> {
    let document = Document::parse(text)?;
    let (operations, unread) = Operation::all(&document);
    let writes = pick(&operations, wanted)?;
    let system =
        system::system_table(&document, &Vec::from_iter(writes.values().copied()), wanted.system, wanted.fetched_from);
    check(&system).map_err(|why| Kind::Invalid.because(format!("its system cannot be drafted: {why}")))?;

    let mut skipped = Vec::from_iter(unread.into_iter().map(|(operation, reason)| Skipped { operation, reason }));
    let mut requests = Vec::new();
    for (name, operation) in &writes {
        let own_server = system::first_server(operation.node).or(system::first_server(operation.shared));
        let request = match own_server.filter(|own| Some(own) != system::first_server(&document.root).as_ref()) {
            Some(own) => Err(format!("it is on another server, {own}")),
            None => Request::of(&document, operation),
        };
        match request {
            Ok(request) => requests.push((name.as_str(), request)),
            Err(reason) => skipped.push(Skipped { operation: operation.in_words(), reason }),
        }
    }
    let neighbours = Neighbours {
        document: &document,
        operations: operations
            .iter()
            .map(|operation| ((operation.method.as_str(), operation.path), operation))
            .collect(),
        deletions: deletions(&requests),
    };

    // A description can quote what looks like a credential, and no contract may hold that.
    let mut actions = Vec::new();
    for (name, request) in &requests {
        let at = |detail| action(name, wanted.system, request, &neighbours, detail);
        let fits = |detail| check(&format!("{system}{}", at(detail))).map(|()| detail);
        match fits(Detail::All).or_else(|_| fits(Detail::NoDescriptions)) {
            Ok(most) => actions.push([Detail::All, Detail::OnlyTheActions].map(|detail| at(detail.min(most)))),
            Err(reason) => skipped.push(Skipped { operation: request.operation.in_words(), reason }),
        }
    }
    let notes = String::from_iter(
        skipped.iter().map(|it| comment(&brief(&format!("Not drafted: {}: {}", it.operation, it.reason), 400))),
    );
    let whole = |form: usize| {
        format!("{PREAMBLE}{notes}\n{system}{}", String::from_iter(actions.iter().map(|forms| forms[form].as_str())))
    };
    let text = [0, 1].into_iter().map(whole).find(|text| text.len() <= limits::CONTRACT_BYTES).ok_or_else(|| {
        Kind::TooLarge
            .because(format!(
                "its {} do not fit into the {} MiB of a contract",
                count(actions.len(), "write"),
                limits::CONTRACT_BYTES >> 20
            ))
            .hint("Pick those that you need with --only.")
    })?;
    Ok(Drafted { text, skipped })
}

fn check(text: &str) -> Result<(), String> {
    let checked = Contract::parse(text, "").and_then(|_| refuse_written_credentials(text, ""));
    checked.map_err(|error| error.cause)
}

/// The writes that are wanted, by the names of their actions.
fn pick<'a>(operations: &'a [Operation<'a>], wanted: &Wanted) -> Result<IndexMap<String, &'a Operation<'a>>> {
    let mut writes = IndexMap::new();
    for operation in operations.iter().filter(|operation| operation.method != "GET") {
        let id = operation.id();
        let own = format!(
            "{}.{}",
            wanted.system,
            &id[..id.floor_char_boundary(120_usize.saturating_sub(wanted.system.len()))]
        );
        let numbered = (2..).map(|number| format!("{own}_{number}"));
        let name =
            [own.clone()].into_iter().chain(numbered).find(|name| !writes.contains_key(name)).unwrap_or_default();
        writes.insert(name, operation);
    }
    if writes.is_empty() {
        return Err(
            Kind::Invalid.because("it describes no POST, PUT, PATCH or DELETE that can be read within the file")
        );
    }
    let picks = |glob: &String, name: &String, operation: &Operation| {
        let glob = WildMatch::new(glob);
        [name.clone(), operation.id(), operation.path.into(), operation.in_words()]
            .iter()
            .any(|word| glob.matches(word))
    };
    if let Some(idle) = wanted.only.iter().find(|glob| !writes.iter().any(|(name, write)| picks(glob, name, write))) {
        let ids = writes.values().map(|write| write.id());
        return Err(Kind::Invalid.because(format!("--only {idle} picks no write")).hint(suggest(idle, ids)));
    }
    writes.retain(|name, write| wanted.only.is_empty() || wanted.only.iter().any(|glob| picks(glob, name, write)));
    Ok(writes)
}

fn deletions<'a>(requests: &'a [(&'a str, Request<'a>)]) -> HashMap<&'a str, (&'a str, &'a Request<'a>)> {
    let of_item = |(name, request): &'a (&'a str, Request<'a>)| {
        let (collection, item) = request.operation.path.trim_end_matches('/').rsplit_once('/')?;
        (request.operation.method == "DELETE" && item.starts_with('{')).then_some((collection, (*name, request)))
    };
    requests.iter().filter_map(of_item).collect()
}

fn action(name: &str, system: &str, request: &Request, neighbours: &Neighbours, detail: Detail) -> String {
    let operation = request.operation;
    let mut text = format!("\n[actions.{}]\n", key(name));
    let about = ["summary", "description"]
        .into_iter()
        .filter_map(|key| text_of(operation.node, key))
        .map(|words| brief(words, DESCRIPTION_CHARS));
    if let Some(about) = about.into_iter().find(|words| !words.is_empty()).filter(|_| detail > Detail::NoDescriptions) {
        text += &format!("description = {}\n", quoted(&about));
    }
    // What follows the last variable, as in `/orders/{id}/cancel`, is done to what that names.
    let target = operation.path.rfind('}').map_or(operation.path, |last| &operation.path[..=last]);
    let target = request.template_of(target);
    let target = Some(target.trim_matches('/')).filter(|target| !target.is_empty()).unwrap_or("/");
    text += &format!("system = {}\ntier = \"external\"\ntarget = {}\n", quoted(system), quoted(target));
    if request.inputs.is_empty() {
        text += "params = {}\n";
    }
    for input in &request.inputs {
        text += &format!("params.{} = {}\n", key(&input.name), input.declaration(detail == Detail::All));
    }
    if !request.left_out.is_empty() {
        text += &comment(&format!(
            "Left out, since a contract cannot write them as the API wants: {}.",
            list(&request.left_out)
        ));
    }
    let parameters = operation.parameters().unwrap_or_default();
    let key_header = parameters.iter().find(|parameter| is_idempotency_header(parameter) && parameter.is_required());
    for (key, value) in request.write(key_header.map(|header| header.name)) {
        text += &format!("write.{key} = {value}\n");
    }
    text + &neighbours.proposals(request)
}
