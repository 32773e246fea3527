//! The zip archive of XML parts that an `.xlsx` or `.ods` file is.

use std::io::{BufReader, Cursor, Read};

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::sheet::{check_unpacked, unreadable};
use crate::domain::value::error::Result;
use crate::domain::value::limits;

pub struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Package<'a> {
    /// Refuses one that unpacks past the limit. The sizes that an archive states may be false, so it is measured.
    pub fn open(bytes: &'a [u8]) -> Result<Package<'a>> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
        let mut unpacked = 0_u64;
        for at in 0..archive.len() {
            let part = archive.by_index(at).map_err(unreadable)?;
            check_unpacked(unpacked.saturating_add(part.size()) as usize)?;
            let mut part = part.take(limits::UNPACKED_BYTES as u64 + 1 - unpacked);
            unpacked += std::io::copy(&mut part, &mut std::io::sink()).map_err(unreadable)?;
            check_unpacked(unpacked as usize)?;
        }
        Ok(Package(archive))
    }

    pub fn has(&self, part: &str) -> bool {
        self.place_of(part).is_some()
    }

    /// Calls `visit` with each event of an XML part. An empty element comes as its start and its end.
    pub fn walk(&mut self, part: &str, mut visit: impl FnMut(&Event) -> Result<()>) -> Result<()> {
        let at = self.place_of(part).ok_or_else(|| unreadable(format!("it has no part {part}")))?;
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(self.0.by_index(at).map_err(unreadable)?));
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        loop {
            match reader.read_event_into(&mut buffer).map_err(unreadable)? {
                Event::Eof => return Ok(()),
                event => visit(&event)?,
            }
            buffer.clear();
        }
    }

    /// Calls `visit` with each element of a part that has this name, in any namespace.
    pub fn each(&mut self, part: &str, name: &str, mut visit: impl FnMut(&BytesStart)) -> Result<()> {
        self.walk(part, |event| {
            if let Event::Start(element) = event
                && element.local_name().as_ref() == name
            {
                visit(element);
            }
            Ok(())
        })
    }

    /// The names of parts are not case-sensitive, and some programs write them with backslashes.
    fn place_of(&self, part: &str) -> Option<usize> {
        let is_it = |name: &str| name.replace('\\', "/").eq_ignore_ascii_case(part);
        (0..self.0.len()).find(|at| self.0.name_for_index(*at).is_some_and(|name| name.is_ok_and(|name| is_it(&name))))
    }
}

/// The attribute with this name, in any namespace.
pub fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}
