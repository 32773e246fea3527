//! Reads a text file that a person hands us, however their editor saved it.

use std::io::Read;
use std::path::Path;

use crate::domain::error::{Error, Kind, Result};

/// The file's text. `-` is standard input. UTF-8 and UTF-16 are told apart by their first bytes.
pub fn read_text(path: &Path, most_bytes: usize) -> Result<String> {
    decode(&read_bytes(path, most_bytes)?).map_err(|line| not_utf8(path, line))
}

/// The same for a spreadsheet's export, which may be in Windows-1252. Says whether it was.
pub fn read_text_or_legacy(path: &Path, most_bytes: usize) -> Result<(String, bool)> {
    let bytes = read_bytes(path, most_bytes)?;
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(Kind::Malformed
            .because(format!("{} is a workbook or an archive", path.display()))
            .hint("Save the sheet as CSV."));
    }
    decode(&bytes).map(|text| (text, false)).or_else(|line| {
        // A file that is partly UTF-8, or has bytes that Windows-1252 lacks, is something else.
        let text = encoding_rs::WINDOWS_1252.decode_without_bom_handling(&bytes).0;
        let partly_utf8 = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
        let odd = text.chars().any(|c| c.is_control() && !c.is_ascii_whitespace());
        if partly_utf8 || odd { Err(not_utf8(path, line)) } else { Ok((text.into_owned(), true)) }
    })
}

fn not_utf8(path: &Path, line: usize) -> Error {
    Kind::Malformed
        .because(format!("{}: line {line} is not UTF-8 text", path.display()))
        .hint("Save the file as UTF-8.")
}

fn read_bytes(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let limit = most_bytes as u64 + 1;
    let read = match path.to_str() {
        Some("-") => std::io::stdin().take(limit).read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    read.map_err(|error| Kind::NotFound.because(format!("cannot read {}: {error}", path.display())))?;
    if bytes.len() > most_bytes {
        let limit = if most_bytes >> 20 > 0 {
            format!("{} MiB", most_bytes >> 20)
        } else {
            format!("{} KiB", most_bytes >> 10)
        };
        return Err(Kind::TooLarge.because(format!("{} is too large: the limit is {limit}", path.display())));
    }
    Ok(bytes)
}

/// On an error, the number of the first bad line.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty()).ok_or(1_usize)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes)?,
        _ => {
            let line = |error: std::str::Utf8Error| bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            std::str::from_utf8(bytes).map_err(line)?.to_owned()
        }
    };
    Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned())
}
