//! An image as it is sent to another rank or kept in a checkpoint.

use std::ffi::OsString;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::ImageSource;

#[derive(Serialize, Deserialize)]
enum Stored {
    /// An absolute path.
    File(OsString),
    Embedded {
        place: String,
        base64: String,
    },
}

impl Serialize for ImageSource {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let stored = || match self {
            Self::File(path) => anyhow::Ok(Stored::File(std::path::absolute(path)?.into())),
            Self::Embedded(_) => Ok(Stored::Embedded {
                place: self.to_string(),
                base64: BASE64_STANDARD.encode(self.bytes()?),
            }),
        };
        stored().map_err(|error| ser::Error::custom(format!("{error:#}")))?.serialize(out)
    }
}

impl<'de> Deserialize<'de> for ImageSource {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(match Stored::deserialize(input)? {
            Stored::File(path) => Self::File(path.into()),
            Stored::Embedded { place, base64 } => {
                Self::embedded(place, move || Ok(BASE64_STANDARD.decode(&base64)?))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_embedded_image_takes_its_bytes_along() {
        let image = ImageSource::embedded("data.parquet, row 3".to_owned(), || Ok(vec![0, 255, 7]));
        let received: ImageSource = rmp_serde::from_slice(&rmp_serde::to_vec_named(&image).unwrap()).unwrap();
        assert_eq!((received.bytes().unwrap(), received), (vec![0, 255, 7], image));
    }
}
