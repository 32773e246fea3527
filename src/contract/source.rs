//! Walks the TOML, keeping each value's place, so that every error can point at its line.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use strum::VariantNames;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::domain::value::error::{Error, Kind, Result};
use crate::domain::value::json::Json;
use crate::domain::value::text::{clip, suggest};
use crate::domain::value::time::Span;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub file: &'a str,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    pub fn parse(&self) -> Result<Spanned<DeValue<'a>>> {
        let root = DeTable::parse(self.text).map_err(|error| {
            let found = self.error(error.span().unwrap_or_default(), error.message());
            // The parser takes a bare word for a misspelt `true`, `false`, `inf` or `nan`.
            let bare_word = ["invalid boolean", "invalid float"].iter().any(|kind| error.message().starts_with(kind));
            if bare_word { found.hint("Text needs quotes.") } else { found }
        })?;
        Ok(Spanned::new(root.span(), DeValue::Table(root.into_inner())))
    }

    pub fn error(&self, place: Range<usize>, cause: &str) -> Error {
        let before = &self.text[..self.text.floor_char_boundary(place.start)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before.matches('\n').count() + 1;
        let column = before[start..].chars().count();
        let written = clip(self.text[start..].lines().next().unwrap_or_default(), 200).replace('\t', " ");
        let length = self.text.get(place).map_or(1, |value| value.lines().next().unwrap_or_default().chars().count());
        let marks = format!("{}{}", " ".repeat(column.min(200)), "^".repeat(length.clamp(1, 80)));
        let number = line.to_string();
        Error {
            excerpt: vec![format!("{number} | {written}"), format!("{} | {marks}", " ".repeat(number.len()))],
            ..Kind::Invalid.because(format!("{}:{line}:{}: {cause} (line {line})", self.file, column + 1))
        }
    }
}

/// A value and the key that it stands under.
#[derive(Clone)]
pub struct Node<'a> {
    source: Source<'a>,
    pub key: &'a str,
    key_place: Range<usize>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    pub fn root(source: Source<'a>, value: &'a Spanned<DeValue<'a>>) -> Node<'a> {
        Node { source, key: "the file", key_place: 0..0, value }
    }

    pub fn value(&self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn error(&self, cause: impl AsRef<str>) -> Error {
        self.source.error(self.value.span(), cause.as_ref())
    }

    pub fn key_error(&self, cause: impl AsRef<str>) -> Error {
        self.source.error(self.key_place.clone(), cause.as_ref())
    }

    pub fn not_a(&self, wanted: &str) -> Error {
        self.error(format!("`{}` must be {wanted}, not {}", self.key, self.value().type_str()))
    }

    pub fn str(&self) -> Result<&'a str> {
        self.value().as_str().ok_or_else(|| self.not_a("a string"))
    }

    pub fn bool(&self) -> Result<bool> {
        self.value().as_bool().ok_or_else(|| self.not_a("true or false"))
    }

    pub fn number(&self, allowed: RangeInclusive<usize>) -> Result<usize> {
        let number = self.value().as_integer().ok_or_else(|| self.not_a("a whole number"))?;
        match usize::from_str_radix(number.as_str(), number.radix()) {
            Ok(number) if allowed.contains(&number) => Ok(number),
            Ok(number) if number > *allowed.end() => {
                Err(self.error(format!("`{}` may be at most {}", self.key, allowed.end())))
            }
            _ => Err(self.error(format!("`{}` must be at least {}", self.key, allowed.start()))),
        }
    }

    pub fn span(&self) -> Result<Span> {
        let text = self.value().as_str().ok_or_else(|| self.not_a("a duration such as \"30s\""))?;
        text.parse().map_err(|why: String| self.error(why))
    }

    pub fn word<T: FromStr + VariantNames>(&self) -> Result<T> {
        let word = self.str()?;
        word.parse().map_err(|_| {
            self.error(format!("`{word}` is not a value of `{}`", self.key)).hint(suggest(word, T::VARIANTS))
        })
    }

    /// Its key, as the name of an agent or a tenant.
    pub fn name<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.key.parse().map_err(|error: Error| self.key_error(error.cause))
    }

    /// One name, or a list of at least one. Each comes once, in the order of the alphabet.
    pub fn names<T: FromStr<Err = Error> + Ord>(&self) -> Result<Vec<T>> {
        let items = if self.value().is_str() { vec![self.clone()] } else { self.items()? };
        if items.is_empty() {
            return Err(self.error(format!("`{}` must name at least one", self.key)));
        }
        let name = |node: &Node| node.str()?.parse().map_err(|error: Error| node.error(error.cause));
        Ok(Vec::from_iter(items.iter().map(name).collect::<Result<BTreeSet<T>>>()?))
    }

    pub fn items(&self) -> Result<Vec<Node<'a>>> {
        let items = self.value().as_array().ok_or_else(|| self.not_a("a list"))?;
        Ok(items.iter().map(|value| Node { value, key_place: value.span(), ..self.clone() }).collect())
    }

    /// The entries of a table whose keys are the author's own.
    pub fn entries(&self) -> Result<Vec<Node<'a>>> {
        let table = self.value().as_table().ok_or_else(|| self.not_a("a table"))?;
        let node = |(key, value): (&'a Spanned<toml::de::DeString>, _)| Node {
            source: self.source,
            key: key.get_ref(),
            key_place: key.span(),
            value,
        };
        let mut entries: Vec<Node> = table.iter().map(node).collect();
        entries.sort_by_key(|entry| entry.key_place.start);
        Ok(entries)
    }

    /// A table that may have only the keys in `known`.
    pub fn table(&self, known: &[&str]) -> Result<Table<'a>> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(stray) => Err(stray.key_error(format!("unknown key `{}`", stray.key)).hint(suggest(stray.key, known))),
            None => Ok(Table { node: self.clone(), entries }),
        }
    }
}

pub struct Table<'a> {
    node: Node<'a>,
    entries: Vec<Node<'a>>,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn error(&self, cause: impl AsRef<str>) -> Error {
        self.node.key_error(cause)
    }

    pub fn need(&self, key: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| self.node.key_error(format!("`{}` lacks the key `{key}`", self.node.key)))
    }

    /// Reads `key` if it is there.
    pub fn map<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }
}

/// A string that must be one of `known`.
pub(super) fn one_of<T: AsRef<str>>(
    node: &Node,
    what: &str,
    known: impl IntoIterator<Item = T> + Clone,
) -> Result<String> {
    let name = node.str()?;
    match known.clone().into_iter().any(|known| known.as_ref() == name) {
        true => Ok(name.to_owned()),
        false => Err(node.error(format!("there is no {what} `{name}`")).hint(suggest(name, known))),
    }
}

pub(super) fn must(name: &str, value: &Json, what: &str) -> Error {
    Kind::Invalid.because(format!("the parameter `{name}` must be {what}, not {}", clip(&value.to_string(), 60)))
}
