//! The manual agrees with the program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use syn::visit::{self, Visit};

use crate::support::files_in;

#[test]
fn the_manual_lists_the_keys_as_they_are() {
    let table = indoubt::render::keymap::markdown();
    assert!(std::fs::read_to_string("docs/reference/keys.md").unwrap().contains(&table), "it should hold:\n{table}");
}

#[test]
fn each_condition_for_write_access_names_a_test() {
    let page = std::fs::read_to_string("docs/connect/checklist.md").unwrap();
    let named =
        Vec::from_iter(page.lines().filter_map(|row| row.strip_suffix("` |")?.rsplit('`').next()?.split_once("::")));
    assert_eq!(named.len(), 25);
    for (file, test) in named {
        let text = std::fs::read_to_string(format!("tests/suite/{file}.rs")).unwrap();
        assert!(text.contains(&format!("fn {test}(")), "{file} has no {test}");
    }
}

/// Collects the keys that the contract's reader allows: the strings in each call of `table`, and in each constant whose
/// name ends in `KEYS`.
#[derive(Default)]
struct AllowedKeys {
    is_in_list: bool,
    found: BTreeSet<String>,
}

impl AllowedKeys {
    fn collect(&mut self, list: &syn::Expr) {
        self.is_in_list = true;
        self.visit_expr(list);
        self.is_in_list = false;
    }
}

impl Visit<'_> for AllowedKeys {
    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        if call.method == "table" {
            self.collect(&call.args[0]);
        } else {
            visit::visit_expr_method_call(self, call);
        }
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        if item.ident.to_string().ends_with("KEYS") {
            self.collect(&item.expr);
        }
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        if item.ident.to_string().ends_with("KEYS") {
            self.collect(&item.expr);
        }
    }

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        if self.is_in_list {
            self.found.insert(text.value());
        }
    }
}

/// Every word that stands in backticks on the page.
fn quoted_words(page: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for event in Parser::new(&std::fs::read_to_string(page).unwrap()) {
        if let Event::Code(code) = event {
            words.extend(code.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from));
        }
    }
    words
}

#[test]
fn the_reference_names_every_key_and_function_of_the_contract() {
    let mut keys = AllowedKeys::default();
    for file in files_in("src/contract".as_ref()) {
        keys.visit_file(&syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap());
    }
    assert!(keys.found.len() > 100, "the keys were not found: {:?}", keys.found);

    let documented = quoted_words("docs/reference/contract.md");
    let names = keys.found.iter().map(String::as_str).chain(indoubt::contract::function_names());
    let missing = Vec::from_iter(names.flat_map(|name| name.split('.')).filter(|name| !documented.contains(*name)));
    assert!(missing.is_empty(), "docs/reference/contract.md does not name {missing:?}");
}

/// The anchors of the page's headings, as GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let mut headings = Vec::new();
    let mut is_in_heading = false;
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                headings.push(String::new());
                is_in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => is_in_heading = false,
            Event::Text(words) | Event::Code(words) if is_in_heading => *headings.last_mut().unwrap() += &words,
            _ => {}
        }
    }
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
    headings.iter().map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for page in files_in("docs".as_ref()).into_iter().chain(["README.md", "CHANGELOG.md"].map(PathBuf::from)) {
        let text = std::fs::read_to_string(&page).unwrap();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) = event else {
                continue;
            };
            if link.contains("://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|found| found == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
