//! Keeps pasted text, a held key and typing ahead from deciding anything.

use crossterm::event::KeyCode;

use crate::domain::value::time::{Span, Time};

/// How long a case must have been on the screen, and how long after the last such key.
const ARMS_AFTER: Span = Span::from_millis(300);
/// A key that is held starts to repeat only after a delay, of up to 660 ms by default.
const REPEATS_WITHIN: Span = Span::from_millis(700);

pub const TOO_SOON: &str = "That came too soon, so it did nothing. Read, then press again.";

pub fn is_armed(shown_at: Option<Time>, now: Time) -> bool {
    shown_at.is_some_and(|at| now >= at + ARMS_AFTER)
}

#[derive(Default)]
pub struct Arming {
    /// The last key that was a remedy's, or that meant nothing and so was probably text.
    last: Option<(KeyCode, Time)>,
    /// Whether another key has been pressed since, which ends any repeat.
    interrupted: bool,
}

impl Arming {
    pub fn other_key(&mut self) {
        self.interrupted = true;
    }

    /// Notes a press, and says why it must not act. A refused press counts as a press, so a held
    /// key never gets through.
    pub fn press(&mut self, key: KeyCode, now: Time, shown_at: Option<Time>) -> Result<(), &'static str> {
        let last = self.last.replace((key, now));
        let interrupted = std::mem::take(&mut self.interrupted);
        match last {
            Some((last, at)) if last == key && !interrupted && now < at + REPEATS_WITHIN => {
                Err("That key seems to be held down, so it did nothing. Let go, then press it again.")
            }
            Some((_, at)) if now < at + ARMS_AFTER => {
                Err("Too soon after the last key, so it did nothing. Press it again.")
            }
            _ if !is_armed(shown_at, now) => {
                Err("This case has only just appeared or changed. Read it, then press again.")
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn press(arming: &mut Arming, key: char, at: i64, shown_at: i64) -> bool {
        arming.press(KeyCode::Char(key), Time::from_millis(at), Some(Time::from_millis(shown_at))).is_ok()
    }

    #[test]
    fn a_held_key_acts_once_whatever_its_repeat_delay() {
        for delay in [200, 350, 500, 660] {
            let mut arming = Arming::default();
            assert!(press(&mut arming, 'a', 1000, 0));
            let repeats = (0..200).map(|n| 1000 + delay + n * 30);
            assert_eq!(repeats.filter(|at| press(&mut arming, 'a', *at, 1010)).count(), 0, "delay {delay}");
        }
    }

    #[test]
    fn a_case_arms_once_it_has_been_on_the_screen() {
        assert!(!press(&mut Arming::default(), 'a', 1299, 1000));
        assert!(press(&mut Arming::default(), 'a', 1300, 1000));
    }
}
