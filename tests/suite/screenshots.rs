//! Makes the pictures in `screenshots/` from the real demo: `cargo test screenshots -- --ignored`.

use crate::support::*;

async fn shoot(pty: &Pty, name: &str) {
    Picture::save(&[(Picture::of(pty, "").await, 0)], &format!("screenshots/{name}.png"));
}

async fn demo(theme: &str, size: (u16, u16)) -> Pty {
    let pty = Pty::start(&["demo", "--theme", theme], Vec::new(), size);
    pty.sees("Remedies").await;
    pty
}

/// The scenes are played side by side, so a case has no fixed place in its queue.
async fn select(pty: &mut Pty, title: &str) {
    for place in 2.. {
        if pty.text().contains(&format!("▌{title}")) {
            return;
        }
        pty.press("j", &format!(" {place}/")).await;
    }
}

async fn find_the_refund(pty: &mut Pty) {
    pty.press("5/1042\r", "3 writes").await;
    pty.press("j", "PayBridge confirmed it").await;
}

async fn replay_the_shipment(pty: &mut Pty) {
    pty.press("5", "Writes /1042").await;
    pty.press("r", "Runs").await;
    pty.press("/\x15state:partial three\r", "/state:partial three ").await;
    pty.sees("Send three orders").await;
    pty.press("\r", "Event 1 of").await;
    pty.press("]", "sending → in doubt").await;
    pty.sees("verified · anchored").await;
}

#[tokio::test]
#[ignore = "it rewrites the pictures"]
async fn make() {
    let mut pty = demo("dark", (120, 36)).await;
    shoot(&pty, "confirmation").await;
    select(&mut pty, "Replace the blender").await;
    pty.sees("Sends the 3 steps").await;
    shoot(&pty, "plan").await;
    pty.press("2", "It did not").await;
    select(&mut pty, "Invoice €1,005.00").await;
    pty.sees("Okafor Catering").await;
    shoot(&pty, "in-doubt").await;
    pty.choose("x", "It did not?").await;
    pty.press("\x1b[B", "●").await;
    pty.press("\r", "this run's next case").await;
    pty.press("f", "Skip it").await;
    shoot(&pty, "compensation").await;
    pty.choose("c", "Skip it?").await;
    pty.press("y", "ended as partial").await;
    shoot(&pty, "decided").await;
    pty.press("4", "2,000 writes").await;
    pty.press("j", "looks like").await;
    pty.press("]", "The finding's").await;
    pty.press("D", "because").await;
    pty.press("\r", "4 left out").await;
    pty.press("]", "The finding's 5 rows").await;
    pty.press("j", "exactly as it will be sent").await;
    shoot(&pty, "batch").await;
    find_the_refund(&mut pty).await;
    shoot(&pty, "writes").await;
    pty.press("8", "will be undone").await;
    shoot(&pty, "incident").await;
    pty.press("U", "Undo 8 writes?").await;
    shoot(&pty, "undo").await;
    pty.press("\x1b", "Timeline").await;
    replay_the_shipment(&mut pty).await;
    shoot(&pty, "replay").await;
    pty.press("6", "Duplicates stopped").await;
    shoot(&pty, "health").await;
    pty.press("\x1b", "Event").await;
    pty.press("?", "A failed undo").await;
    shoot(&pty, "help").await;

    for (theme, size, name) in [("light", (120, 36), "mismatch-light"), ("colour-blind", (80, 24), "mismatch-80x24")] {
        let mut pty = demo(theme, size).await;
        pty.press("2", "It did not").await;
        select(&mut pty, "Refund €45.00").await;
        pty.sees("Adopt theirs").await;
        shoot(&pty, name).await;
    }
    a_guarded_write().await;
}

async fn a_guarded_write() {
    let Some(node) = node_folder() else { return };
    let (home, notes) = (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/tmp").unwrap());
    let plan = |day| format!("# Launch\n\nShip on {day}\nTell the carrier a day before\n");
    let (file, mut command) = (notes.path().join("plan.md"), indoubt(home.path()));
    std::fs::write(&file, plan("Monday")).unwrap();
    command.env("PATH", std::env::var("PATH").unwrap()).env("USER", "mei").args(["mcp", "--"]);
    let mut guard = Talk::to(command.arg(format!("{node}/node_modules/.bin/mcp-server-filesystem")).arg(notes.path()));
    guard.call("write_file", json!({ "path": file, "content": plan("Friday") + "Book the van\n" })).await;
    let variables = vec![("INDOUBT_HOME".into(), home.path().display().to_string())];
    let pty = Pty::start(&["--theme", "dark"], variables, (120, 36));
    pty.sees("Remedies").await;
    shoot(&pty, "guard").await;
}

#[tokio::test]
#[ignore = "it rewrites the recording"]
async fn record() {
    let (mut pty, mut frames) = (demo("dark", (120, 36)).await, Vec::new());
    let mut keep = async |pty: &Pty, seconds, caption| frames.push((Picture::of(pty, caption).await, seconds));
    keep(&pty, 4, "A refund waits for a person, who sees the very request that would be sent.").await;
    pty.choose("a", "Approve?").await;
    keep(&pty, 2, "a  Approve it.").await;
    pty.press("y", "take it back").await;
    keep(&pty, 3, "y  For 5 seconds, one key takes the approval back.").await;
    pty.sees("The run succeeded").await;
    pty.sees("Refunded €12.50").await;
    keep(&pty, 3, "It is sent once, as the shop's own record shows at the lower left.").await;
    pty.press("2", "It did not").await;
    select(&mut pty, "Invoice €1,005.00").await;
    pty.sees("Okafor Catering").await;
    keep(&pty, 5, "2  This call got no answer. It is unknown, and is not sent again.").await;
    pty.choose("x", "It did not?").await;
    pty.press("\x1b[B", "●").await;
    keep(&pty, 3, "x  Say what happened, and how you know.").await;
    pty.press("\r", "this run's next case").await;
    pty.press("f", "Skip it").await;
    keep(&pty, 4, "f  The run's earlier writes are undone. An undo that fails is a case too.").await;
    pty.choose("c", "Skip it?").await;
    pty.press("y", "ended as partial").await;
    pty.press("4", "2,000 writes").await;
    pty.press("j", "looks like").await;
    keep(&pty, 4, "4  A batch shows the rows that stand out, and why.").await;
    find_the_refund(&mut pty).await;
    keep(&pty, 5, "5  Any write is found by what a customer can quote.").await;
    pty.press("8", "will be undone").await;
    keep(&pty, 5, "8  An incident shows the damage, and what of it can be undone.").await;
    replay_the_shipment(&mut pty).await;
    keep(&pty, 5, "Any run replays from the tamper-evident chain.").await;
    Picture::save(&frames, "screenshots/recording.png");
}
