//! Runs the workbench in the real terminal, and restores that on every way out.

use std::io::{BufWriter, IsTerminal, Write, stderr, stdin, stdout};
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event, EventStream, KeyCode, KeyEventKind};
use crossterm::style::Print;
use crossterm::terminal::{
    BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode,
    enable_raw_mode,
};
use crossterm::{execute, queue};
use futures_util::StreamExt;
use futures_util::future::poll_immediate;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Msg, Options, Workbench, editor};
use crate::domain::value::error::{Kind, Result};
use crate::domain::value::text::visible;
use crate::render::keymap::{self, Action};

/// Ages move on this often when nothing else comes. It is longer than the feed's pulse, so that only one of them draws.
const TICK: Duration = Duration::from_millis(1_200);
/// The same while a decision counts down.
const COUNTDOWN_TICK: Duration = Duration::from_millis(200);
/// A letter that follows another this fast was not typed by hand.
const BURST_GAP: Duration = Duration::from_millis(8);
const LONGEST_BURST: usize = 4096;
/// How long quitting waits for a decision that is on its way.
const HAND_IN_WITHIN: Duration = Duration::from_secs(30);

/// Buttons and the wheel only. Crossterm's own command also reports every move, and each would cost a frame.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

static PANICKED: Notify = Notify::const_new();

pub fn require_terminal() -> Result<()> {
    if stdin().is_terminal() && stdout().is_terminal() {
        return Ok(());
    }
    Err(Kind::Unavailable
        .because("the workbench needs a terminal, and this input or output is not one")
        .hint("In a script, use `indoubt cases list`, `cases show` and `cases decide`."))
}

/// Runs until the operator quits or `stop` resolves.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let mouse = options.mouse;
    let mut bench = Workbench::start(options).await?;
    let shown = async {
        let _screen = FullScreen::enter(mouse)?;
        tokio::select! {
            () = stop => Ok(()),
            () = PANICKED.notified() => Err(std::io::Error::other("part of the program crashed")),
            ended = show(&mut bench, mouse) => ended,
        }
    };
    let shown = shown.await;
    for delayed in &bench.model.delayed {
        // The terminal may have hung up, and then there is nobody to tell.
        let _ = writeln!(stderr(), "Not decided, since the workbench closed first: {}", visible(&delayed.what));
    }
    finish_handing_in(&bench).await;
    bench.leave().await;
    shown.map_err(|error| Kind::Unavailable.because(format!("the workbench had to close: {error}")))
}

async fn finish_handing_in(bench: &Workbench) {
    let hand_ins = &bench.feed.hand_ins;
    if !hand_ins.are_pending() {
        return;
    }
    let _ = writeln!(stderr(), "Handing in what you have decided…");
    let trouble = match timeout(HAND_IN_WITHIN, hand_ins.until_arrived()).await {
        Ok(Ok(())) => return,
        Ok(Err(refusal)) => refusal.in_full(),
        Err(_) => "It may not have arrived. Look at it again before you repeat it.".into(),
    };
    let _ = writeln!(stderr(), "{}", visible(&trouble));
}

async fn show(bench: &mut Workbench, mouse: bool) -> std::io::Result<()> {
    // Dropping a terminal that has hung up makes ratatui panic, and `FullScreen` restores the cursor anyway.
    let mut terminal = std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(BufWriter::new(stdout())))?);
    let mut events = EventStream::new();
    while !bench.has_quit {
        // Half a frame could show one case's title above another's request.
        queue!(terminal.backend_mut(), BeginSynchronizedUpdate)?;
        bench.draw(&mut terminal)?;
        execute!(terminal.backend_mut(), EndSynchronizedUpdate)?;
        let tick = if bench.model.delayed.is_empty() { TICK } else { COUNTDOWN_TICK };
        let messages = tokio::select! {
            // Keys first: they were pressed on the frame that is up, and not on one that is yet to come.
            biased;
            event = events.next() => gather(event.ok_or(std::io::ErrorKind::UnexpectedEof)??, &mut events).await?,
            // What has come in together is drawn once.
            message = bench.next() => [message].into_iter().chain(std::iter::from_fn(|| bench.inbox.try_recv().ok())).collect(),
            () = sleep(tick) => vec![Msg::Tick],
        };
        messages.into_iter().for_each(|message| bench.handle(message));
        if let Some(text) = bench.to_edit.take() {
            // While the stream lives, it would read the keys that are meant for the editor.
            drop(events);
            restore();
            let edited = editor::edit(&text).await;
            take_over(mouse)?;
            // Forgets the last frame, so that the next is drawn whole.
            let area = terminal.size()?.into();
            terminal.resize(area)?;
            events = EventStream::new();
            bench.handle(Msg::Edited(edited));
        }
        if let Some(text) = bench.to_copy.take() {
            execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?;
        }
        if let Some(text) = bench.to_notify.take() {
            execute!(stdout(), Print(notification(&text)))?;
        }
        if std::mem::take(&mut bench.to_ring) {
            execute!(stdout(), Print('\x07'))?;
        }
    }
    Ok(())
}

/// OSC 9, which a terminal that has no desktop notifications ignores. `text` must have no control characters.
fn notification(text: &str) -> String {
    let sequence = format!("\x1b]9;{text}\x1b\\");
    match std::env::var_os("TMUX") {
        Some(_) => format!("\x1bPtmux;{}\x1b\\", sequence.replace('\x1b', "\x1b\x1b")),
        None => sequence,
    }
}

/// Collects the keys that arrive together with `first`, which is how pasted text looks where the
/// terminal does not mark it.
async fn gather(first: Event, events: &mut EventStream) -> std::io::Result<Vec<Msg>> {
    let mut keys = Vec::new();
    let mut next = Some(first);
    let mut has_letters = false;
    while let Some(event) = next.take() {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                keys.push(key);
                let moves = matches!(keymap::actions(key).next(), Some(Action::Move(_) | Action::Scroll(_)));
                has_letters |= !moves && matches!(key.code, KeyCode::Char(_));
                let more = match has_letters {
                    _ if keys.len() >= LONGEST_BURST => None,
                    true => timeout(BURST_GAP, events.next()).await.ok(),
                    // Not a time-out of zero, which waits for the timer, and so for a busy thread.
                    false => poll_immediate(events.next()).await,
                };
                next = more.flatten().transpose()?;
            }
            Event::Paste(text) => return Ok(vec![Msg::Keys(keys), Msg::Paste(text)]),
            Event::Mouse(event) if keys.is_empty() => return Ok(vec![Msg::Mouse(event)]),
            _ => {}
        }
    }
    Ok(if keys.is_empty() { Vec::new() } else { vec![Msg::Keys(keys)] })
}

/// The alternate screen in raw mode, for as long as this lives.
struct FullScreen;

impl FullScreen {
    fn enter(mouse: bool) -> std::io::Result<FullScreen> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            PANICKED.notify_one();
        }));
        let screen = FullScreen;
        take_over(mouse).map(|()| screen)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        restore();
    }
}

fn take_over(mouse: bool) -> std::io::Result<()> {
    enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste, Print(if mouse { MOUSE_ON } else { "" }))
}

fn restore() {
    if crossterm::terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = execute!(
            stdout(),
            EndSynchronizedUpdate,
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            Show
        );
        let _ = disable_raw_mode();
    }
}
