//! Reads a stream of server-sent events.

use std::time::Duration;

#[derive(Default)]
pub struct EventReader {
    /// The line that is not yet whole.
    line: Vec<u8>,
    was_carriage_return: bool,
    data: Vec<u8>,
    /// The id of the event that is not yet whole.
    next_id: Option<String>,
    /// Where a broken stream is taken up again, and how soon.
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

impl EventReader {
    /// The data of each event that `bytes` complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.was_carriage_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
            self.was_carriage_return = byte == b'\r';
        }
        events
    }

    /// How much is held of an event that is not yet whole.
    pub fn held_bytes(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// Drops what a stream that broke has left of its last event.
    pub fn restart(&mut self) {
        *self = EventReader { last_id: self.last_id.take(), retry: self.retry, ..EventReader::default() };
    }

    fn end_line(&mut self) -> Option<String> {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
        if line.is_empty() {
            self.last_id = self.next_id.take().or(self.last_id.take());
            return Some(String::from_utf8_lossy(&std::mem::take(&mut self.data)).into_owned());
        }
        let (field, value) = line.trim_start_matches('\u{feff}').split_once(':')?;
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => self.data.extend(value.bytes().chain([b'\n'])),
            "id" => self.next_id = Some(value.into()),
            "retry" => self.retry = value.parse().map(Duration::from_millis).ok().or(self.retry),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_stream_is_cut() {
        let stream = b": hello\r\nid: 7\r\nretry: 20\r\ndata: a\r\ndata:b\r\n\r\ndata: c\n\nid: 8\ndata: cut";
        for cut in 0..stream.len() {
            let mut reader = EventReader::default();
            let events = [reader.feed(&stream[..cut]), reader.feed(&stream[cut..])].concat();
            assert_eq!(events, ["a\nb\n", "c\n"]);
            assert_eq!((reader.last_id.as_deref(), reader.retry), (Some("7"), Some(Duration::from_millis(20))));
        }
    }
}
