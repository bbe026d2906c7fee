//! Enums that flags, files and JSON spell alike.

/// A word that is not among the choices.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownChoice(String);

/// Reads an enum by its serde names, so that flags, files and JSON agree.
pub fn parse_choice<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, UnknownChoice> {
    T::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(word))
        .map_err(|error| UnknownChoice(error.to_string().replace("variant", "choice")))
}

/// Gives a field-less enum `FromStr` and `Display` by its serde names.
#[macro_export]
macro_rules! named_by_serde {
    ($name:ty) => {
        impl ::std::str::FromStr for $name {
            type Err = $crate::UnknownChoice;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                $crate::parse_choice(word)
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, out: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::serde::Serialize::serialize(self, out)
            }
        }
    };
}
