//! Types and rules with no I/O, clock or randomness.

pub mod alert;
pub mod anchor;
pub mod barrier;
pub mod batch;
pub mod bundle;
pub mod case;
pub mod chain;
pub mod decision;
pub mod diff;
pub mod digest;
pub mod endpoint;
pub mod error;
pub mod event;
pub mod filter;
pub mod handling;
pub mod ids;
pub mod json;
pub mod limits;
pub mod mask;
pub mod message;
pub mod mode;
pub mod moment;
pub mod money;
pub mod order;
pub mod outcome;
pub mod params;
pub mod policy;
pub mod profile;
pub mod record;
pub mod roster;
pub mod run;
pub mod signal;
pub mod signature;
pub mod step;
pub mod term;
pub mod text;
pub mod ticket;
pub mod time;
pub mod timing;
pub mod tone;
pub mod tool;
pub mod vitals;
pub mod wire;
pub mod world;

/// Declares an enum whose variants are stored, printed and parsed as `snake_case` words.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($variants)* }
    };
}
pub(crate) use words;

/// Stores a type as the text that its `Display` writes and its `FromStr` reads.
macro_rules! stored_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        $crate::domain::described_as!($name, { "type": "string" });

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use stored_as_text;

/// Gives a type that serialises itself by hand its JSON Schema.
macro_rules! described_as {
    ($name:ty, $schema:tt) => {
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use described_as;
