//! The source keeps to its layers, and no files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};

use syn::{Item, UseTree, Visibility};

use crate::support::files_in;

/// A module uses only those on lower rows. `src/main.rs` has the same map.
const LAYERS: [&[&str]; 19] = [
    &["domain"],
    &["telemetry", "tasks"],
    &["store", "home", "contract"],
    &["registry"],
    &["connector", "admin", "health"],
    &["runs"],
    &["planner"],
    &["integrity"],
    &["app"],
    &["audit", "contract_test", "sign_in"],
    &["agent", "operator", "worker"],
    &["render"],
    &["tui"],
    &["mcp"],
    &["api"],
    &["demo"],
    &["cli"],
    &["main"],
    &["lib"],
];

/// The path of a module or an item, from the crate's root.
type Path = Vec<String>;

struct Import {
    path: Path,
    /// Whether it is a `pub use`, which only passes a name on.
    is_export: bool,
}

/// The imports of each file, by its module.
fn imports() -> BTreeMap<Path, Vec<Import>> {
    let mut all = BTreeMap::new();
    for file in files_in("src".as_ref()).into_iter().filter(|file| file.extension().is_some_and(|kind| kind == "rs")) {
        let mut module: Path = file.with_extension("").iter().skip(1).map(|part| part.display().to_string()).collect();
        module.pop_if(|last| last == "mod");
        let items = syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap().items;
        let is_child = |name: &String| items.iter().any(|item| matches!(item, Item::Mod(child) if child.ident == name));
        let mut imports = Vec::new();
        for item in &items {
            let Item::Use(import) = item else { continue };
            for written in flatten(&import.tree) {
                let ups = written.iter().take_while(|part| *part == "super").count();
                let path = match written[0].as_str() {
                    "crate" => written[1..].to_vec(),
                    "super" => [&module[..module.len() - ups], &written[ups..]].concat(),
                    _ if is_child(&written[0]) => [module.clone(), written].concat(),
                    _ => continue,
                };
                imports.push(Import { path, is_export: !matches!(import.vis, Visibility::Inherited) });
            }
        }
        all.insert(module, imports);
    }
    all
}

fn flatten(tree: &UseTree) -> Vec<Path> {
    match tree {
        UseTree::Path(path) => {
            flatten(&path.tree).into_iter().map(|rest| [vec![path.ident.to_string()], rest].concat()).collect()
        }
        UseTree::Name(name) if name.ident != "self" => vec![vec![name.ident.to_string()]],
        UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        UseTree::Name(_) | UseTree::Glob(_) => vec![Vec::new()],
        UseTree::Group(group) => group.items.iter().flat_map(flatten).collect(),
    }
}

/// The module whose file defines what `path` names, wherever that is passed on.
fn definer(all: &BTreeMap<Path, Vec<Import>>, path: &[String]) -> Option<Path> {
    let length = (1..=path.len()).rev().find(|length| all.contains_key(&path[..*length]))?;
    let (module, name) = (&path[..length], path.get(length));
    match all[module].iter().find(|import| name.is_some() && import.path.last() == name && import.path != path) {
        Some(import) => definer(all, &import.path),
        None => Some(module.to_vec()),
    }
}

#[test]
fn a_module_uses_only_those_below_it() {
    let row = |module: &str| LAYERS.iter().position(|row| row.contains(&module)).expect(module);
    for (module, imports) in imports() {
        for used in imports.iter().map(|import| &import.path[0]) {
            assert!(*used == module[0] || row(used) < row(&module[0]), "{} uses {used}", module.join("::"));
        }
    }
}

#[test]
fn the_domain_does_no_input_or_output() {
    for file in files_in("src/domain".as_ref()) {
        let text = std::fs::read_to_string(&file).unwrap();
        for name in ["std::fs", "std::io", "tokio", "SystemTime", "getrandom"] {
            assert!(!text.contains(name), "{} uses {name}", file.display());
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let all = imports();
    let mut uses = BTreeMap::<&Path, BTreeSet<Path>>::new();
    for (module, imports) in &all {
        let used = imports.iter().filter(|import| !import.is_export).filter_map(|import| definer(&all, &import.path));
        uses.insert(module, used.filter(|used| used != module).collect());
    }
    assert!(uses.values().map(BTreeSet::len).sum::<usize>() > all.len(), "the imports were not read");

    // Files that use none of those left are taken away, until only circles and their users remain.
    while let Some(module) =
        uses.keys().copied().find(|module| uses[module].iter().all(|used| !uses.contains_key(used)))
    {
        uses.remove(module);
    }
    let mut trail = Vec::from_iter(uses.keys().next().map(|module| (*module).clone()));
    while let Some(last) = trail.last() {
        let next = uses[last].iter().find(|used| uses.contains_key(used)).unwrap().clone();
        let circle = Vec::from_iter(trail.iter().skip_while(|seen| **seen != next).map(|module| module.join("::")));
        assert!(circle.is_empty(), "these import each other in a circle: {circle:?}");
        trail.push(next);
    }
}
