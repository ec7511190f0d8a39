//! The dialogs that pi's extensions open, as questions, for helpers and peers alike.

use serde_json::{Value, json};
use turnminder_rules::question::{Answer, Ask, Part};

use crate::json::ValueExt;

pub fn ask(dialog: &Value) -> Ask {
    let title = dialog.some_text("title").unwrap_or_else(|| "It asks something in its terminal.".into());
    match dialog.text("method") {
        "confirm" => Ask::permission(title, dialog.some_text("message")),
        _ => Ask::question(vec![Part { text: title, options: dialog.strings("options"), ..Part::default() }]),
    }
}

/// The fields of the response.
pub fn response(answer: &Answer) -> Value {
    match answer {
        Answer::Chosen(chosen) => json!({"value": chosen.concat().join(", ")}),
        Answer::Allow(_) => json!({"confirmed": true}),
        Answer::Deny(_) => json!({"confirmed": false}),
    }
}
