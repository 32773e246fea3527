//! Lets the operator change a long text in their own editor.

use std::env;

use tokio::process::Command;

use crate::domain::value::error::{Kind, Result};
use crate::home::read_text;

const LONGEST_TEXT: usize = 1 << 20;

/// The caller must have given up the terminal. Returns the text as it was saved.
pub async fn edit(text: &str) -> Result<String> {
    let editor =
        ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env::var(name).ok()).find(|it| !it.trim().is_empty());
    let editor = editor.unwrap_or_else(|| "vi".into());
    let failed = |error| Kind::Unavailable.because(format!("the editor could not be started: {error}"));

    // The text may be personal. A folder of our own also hides the copies that editors make, and takes them along.
    let folder = private_folder().map_err(failed)?;
    let file = folder.path().join("text.txt");
    std::fs::write(&file, text).map_err(failed)?;

    // As with git, the variable is a shell command, such as `code --wait`.
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(&file).kill_on_drop(true);
    let status = command.status().await.map_err(failed)?;
    if !status.success() {
        return Err(Kind::Unavailable
            .because(format!("`{editor}` failed ({status}), so the text is unchanged"))
            .hint("VISUAL or EDITOR names the editor."));
    }
    match read_text(&file, LONGEST_TEXT) {
        Ok(saved) => Ok(with_line_ends_of(text, saved)),
        Err(error) => {
            // The error names the file, so that what was typed can be recovered from it.
            let _ = folder.keep();
            Err(error)
        }
    }
}

fn private_folder() -> std::io::Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new().prefix("indoubt-").permissions(std::fs::Permissions::from_mode(0o700)).tempdir()
}

/// Editors end the last line, and some end lines with CR LF. Neither is a change that the operator made.
fn with_line_ends_of(original: &str, saved: String) -> String {
    let saved = if original.contains('\r') { saved } else { saved.replace("\r\n", "\n") };
    match saved.strip_suffix('\n') {
        Some(unended) if !original.ends_with('\n') => unended.strip_suffix('\r').unwrap_or(unended).to_owned(),
        _ => saved,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_that_an_editor_adds_are_no_change() {
        for (original, saved, expected) in [
            ("a\nb", "a\nb\n", "a\nb"),
            ("a\nb", "a\r\nc\r\n", "a\nc"),
            ("a\n", "b\n", "b\n"),
            ("a\r\nb", "a\r\nb\r\n", "a\r\nb"),
            ("a", "a\n\n", "a\n"),
        ] {
            assert_eq!(with_line_ends_of(original, saved.into()), expected, "{saved:?}");
        }
    }
}
