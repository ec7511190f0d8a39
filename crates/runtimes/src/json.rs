//! Lenient reading of JSON whose shape is not ours to rely on.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use turnminder_rules::Time;

pub trait ValueExt {
    /// The string under `key`, or an empty one.
    fn text(&self, key: &str) -> &str;
    fn some_text(&self, key: &str) -> Option<String>;
    fn items(&self, key: &str) -> &[Value];
    fn number(&self, key: &str) -> u64;
    fn strings(&self, key: &str) -> Vec<String>;
}

impl ValueExt for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn some_text(&self, key: &str) -> Option<String> {
        self[key].as_str().filter(|text| !text.is_empty()).map(String::from)
    }

    fn items(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn number(&self, key: &str) -> u64 {
        self[key].as_u64().unwrap_or_default()
    }

    fn strings(&self, key: &str) -> Vec<String> {
        self.items(key).iter().filter_map(Value::as_str).map(String::from).collect()
    }
}

/// A field that is only parsed when it is wanted, and that cannot spoil its line by having a new shape.
#[derive(Clone, Copy, Default)]
pub struct Lazy<'a>(Option<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Lazy<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Lazy(Some(raw)))
    }
}

impl<'a> Lazy<'a> {
    pub fn get<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    pub fn value(self) -> Value {
        self.0.and_then(|raw| parse_line(raw.get().as_bytes())).unwrap_or_default()
    }

    /// A string with no escapes in it, such as a type's name.
    pub fn word(self) -> &'a str {
        self.get().unwrap_or_default()
    }

    /// JavaScript can write half of a surrogate pair, which only the byte form accepts.
    pub fn string(self) -> Option<String> {
        struct Lossy;
        impl serde::de::Visitor<'_> for Lossy {
            type Value = String;
            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("a string")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
                Ok(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned())
            }
        }
        serde_json::Deserializer::from_str(self.0?.get()).deserialize_bytes(Lossy).ok()
    }

    pub fn is_true(self) -> bool {
        self.get() == Some(true)
    }

    pub fn time(self) -> Option<Time> {
        self.word().parse().ok()
    }

    /// The text of a message's content, which is a string or a list of blocks.
    pub fn prose(self) -> String {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Block<'a> {
            #[serde(borrow)]
            text: Lazy<'a>,
        }
        let blocks =
            || self.get::<Vec<Block>>().unwrap_or_default().into_iter().filter_map(|block| block.text.string());
        self.string().unwrap_or_else(|| blocks().collect::<Vec<_>>().join("\n"))
    }
}

/// Declares a struct of [`Lazy`] fields, all optional.
macro_rules! lazy_struct {
    ($case:literal $name:ident { $($field:ident $(= $rename:literal)?),* $(,)? }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = $case)]
        struct $name<'a> { $(#[serde(borrow $(, rename = $rename)?)] $field: $crate::json::Lazy<'a>),* }
    };
}
pub(crate) use lazy_struct;

pub fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}

/// Old and new text as the lines of a diff.
pub fn diff(old: &str, new: &str) -> String {
    let lines = old.lines().map(|line| format!("-{line}\n")).chain(new.lines().map(|line| format!("+{line}\n")));
    lines.collect()
}

/// One line of a protocol. JavaScript cuts strings between the halves of a surrogate pair, and writes the half that
/// is left as an escape which JSON parsers refuse; such a line is still wanted.
pub fn parse_line(line: &[u8]) -> Option<Value> {
    fn lenient(raw: &RawValue) -> Value {
        let (lazy, first) = (Lazy(Some(raw)), raw.get().as_bytes().first());
        match first {
            Some(b'"') => lazy.string().into(),
            Some(b'[') => lazy.get::<Vec<&RawValue>>().unwrap_or_default().into_iter().map(lenient).collect(),
            Some(b'{') => {
                let fields = lazy.get::<std::collections::BTreeMap<String, &RawValue>>().unwrap_or_default();
                fields.into_iter().map(|(key, value)| (key, lenient(value))).collect()
            }
            _ => lazy.get().unwrap_or_default(),
        }
    }
    let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(line);
    match serde_json::from_str(&text) {
        Err(error) if error.to_string().contains("hex escape") || error.to_string().contains("surrogate") => {
            let is_shallow = text.matches(['[', '{']).count() < 1000;
            serde_json::from_str(&text).ok().filter(|_| is_shallow).map(lenient)
        }
        parsed => parsed.ok(),
    }
}
