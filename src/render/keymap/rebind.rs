//! Puts a user's own keys, from `[keys]` in settings.toml, in place of the usual ones.

use super::action::{Action, Binding};
use super::table::{IN_USE, USUAL};
use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::text::{clip, suggest, visible};

const NAMED: [&str; 12] = ["space", "tab", "enter", "esc", "home", "end", "pgup", "pgdn", "↑", "↓", "←", "→"];

const OTHER_NAMES: [(&str, &str); 11] = [
    ("up", "↑"),
    ("down", "↓"),
    ("left", "←"),
    ("right", "→"),
    ("return", "enter"),
    ("escape", "esc"),
    ("spacebar", "space"),
    ("pageup", "pgup"),
    ("pagedown", "pgdn"),
    ("pgdown", "pgdn"),
    (" ", "space"),
];

/// A command, its line in the settings, and its keys as they are written.
type OwnKeys = (String, usize, Vec<String>);

/// For the rest of this process. Only the first call counts.
pub fn rebind(own: &[OwnKeys]) -> Result<()> {
    let _ = IN_USE.set(rebound(own).map_err(|error| error.within("`keys` in settings.toml"))?);
    Ok(())
}

fn rebound(own: &[OwnKeys]) -> Result<Vec<Binding>> {
    let mut all = USUAL.to_vec();
    for (name, line, keys) in own {
        let in_line = |error: Error| error.within(format!("line {line}"));
        if all.iter().all(|binding| binding.name != name) {
            let unknown = Kind::Invalid.because(format!("there is no command `{}`", clip(name, 40)));
            return Err(in_line(unknown.hint(suggest(name, USUAL.iter().map(|binding| binding.name)))));
        }
        let keys: &'static str =
            keys.iter().map(|it| key(it)).collect::<Result<Vec<_>>>().map_err(in_line)?.join(" ").leak();
        if keys.is_empty() {
            return Err(in_line(Kind::Invalid.because(format!("`{name}` has no key"))));
        }
        for binding in all.iter_mut().filter(|binding| binding.name == name) {
            binding.keys = keys;
        }
    }
    let shared = |a: &Binding, b: &Binding| a.keys.split(' ').find(|key| b.keys.split(' ').any(|it| it == *key));
    for (a, b) in (0..all.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        // Those that usually share a key never apply at once.
        let is_in_own_list = matches!((all[a].action, all[b].action), (Action::RevokePolicy, Action::Remedy(_)));
        let may_share = is_in_own_list || all[a].name == all[b].name || shared(&USUAL[a], &USUAL[b]).is_some();
        if let Some(key) = shared(&all[a], &all[b]).filter(|_| !may_share && !all[a].group.excludes(all[b].group)) {
            let taken = Kind::Invalid.because(format!("`{key}` would be both `{}` and `{}`", all[b].name, all[a].name));
            let lines = own.iter().filter(|(name, ..)| [all[a].name, all[b].name].contains(&name.as_str()));
            let line = lines.map(|(_, line, _)| *line).max().unwrap_or_default();
            return Err(taken.hint("Give the other one a new key too.").within(format!("line {line}")));
        }
    }
    Ok(all)
}

/// The table's name for a key. Only a single character is read with its letter case.
fn key(written: &str) -> Result<String> {
    let is_one_character = |text: &str| text.chars().count() == 1 && text != " " && visible(text) == text;
    // A list may be typed as `ctrl-n, down`.
    let name = written.strip_suffix(',').filter(|rest| !rest.is_empty()).unwrap_or(written);
    if is_one_character(name) {
        return Ok(name.into());
    }
    let name = name.to_lowercase();
    let letter_after = |prefixes: &[&str]| {
        let letter = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix))?;
        (letter.len() == 1 && letter.bytes().all(|byte| byte.is_ascii_lowercase())).then_some(letter)
    };
    if let Some(letter) = letter_after(&["ctrl-", "ctrl+", "control-", "control+", "c-", "^"]).filter(|it| *it != "c") {
        return Ok(format!("^{letter}"));
    }
    if let Some(letter) = letter_after(&["shift-", "shift+"]) {
        return Ok(letter.to_uppercase());
    }
    let word = name.replace(['-', '_'], "");
    let word = OTHER_NAMES.iter().find(|(other, _)| *other == word).map_or(word.as_str(), |(_, name)| name);
    if NAMED.contains(&word) {
        return Ok(word.into());
    }
    let hint =
        "Write one character, ctrl-x, or space, tab, enter, esc, home, end, pgup, pgdn, up, down, left or right.";
    Err(Kind::Invalid.because(format!("`{}` is not a key", clip(written, 20))).hint(hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(pairs: &[(&str, &str)]) -> Result<Vec<Binding>, String> {
        let entry = |(at, (name, keys)): (usize, &(&str, &str))| {
            (name.to_string(), at + 1, keys.split(' ').map(Into::into).collect())
        };
        rebound(&Vec::from_iter(pairs.iter().enumerate().map(entry))).map_err(|error| error.cause)
    }

    #[test]
    fn keys_are_read_as_people_write_them() {
        let written = ["Ctrl-N", "ctrl+n", "^N", "Enter", "Return", "Page-Down", "Shift+a", "N", "down,", ","];
        assert_eq!(
            written.map(|it| key(it).unwrap()),
            ["^n", "^n", "^n", "enter", "enter", "pgdn", "A", "N", "↓", ","]
        );
        assert!(key("Ctrl+C").is_err());
    }

    #[test]
    fn a_key_never_comes_to_mean_two_things_at_once() {
        assert!(with(&[]).is_ok());
        assert_eq!(with(&[("approve", "j")]).err().unwrap(), "line 1: `j` would be both `down` and `approve`");
        assert_eq!(with(&[("reject", "a")]).err().unwrap(), "line 1: `a` would be both `approve` and `reject`");
        assert_eq!(with(&[("keep", "p")]).err().unwrap(), "line 1: `p` would be both `probe` and `keep`");
        assert!(with(&[("approve", "x"), ("reject", "a"), ("down", "ctrl-n down")]).is_ok());
        assert_eq!(with(&[("quit", "hyper-q")]).err().unwrap(), "line 1: `hyper-q` is not a key");
    }
}
