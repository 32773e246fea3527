//! Fields that one part of the product needs from another, and that no user's JSON may show.
//!
//! A case's page is printed by `--json`, stored with a decision, and handed from the operator service to the workbench.
//! Only the last needs such fields. Mark one with `#[serde(skip_serializing_if = "internal::is_hidden")]`.

use std::cell::Cell;

thread_local! {
    /// serde gives a field no way to ask who is serialising it.
    static ARE_SHOWN: Cell<bool> = const { Cell::new(false) };
}

pub fn is_hidden<T>(_: &T) -> bool {
    !ARE_SHOWN.get()
}

/// JSON from which `value` can be read again whole.
pub fn with_internal_fields(value: &impl serde::Serialize) -> serde_json::Result<String> {
    ARE_SHOWN.set(true);
    let json = serde_json::to_string(value);
    ARE_SHOWN.set(false);
    json
}
