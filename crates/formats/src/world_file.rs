//! Reads the sidecar files that position an image.

use std::path::Path;

use anyhow::{Result, bail};

use crate::crs::read_prj_file;
use crate::source::parse_sidecar;
use crate::{Georeference, Transform};

/// Reads the world file beside the image at `path`, such as a `.tfw` or a `.pgw`, with the CRS of any `.prj`.
pub(crate) fn read_world_file(path: &Path) -> Result<Option<Georeference>> {
    let parse_transform = |text: &str| {
        let numbers: Result<Vec<f64>, _> =
            text.split_whitespace().map(|word| word.replace(',', ".").parse()).collect();
        match numbers.as_deref() {
            Ok(&[a, d, b, e, x, y]) => Ok(Transform::from_tie_point([0.5; 2], [x, y], [a, d], [b, e])),
            _ => bail!("a world file consists of six numbers; correct or remove it"),
        }
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let short = String::from_iter(extension.chars().take(1).chain(extension.chars().last()));
    for sidecar_extension in [format!("{short}w"), format!("{extension}w"), "wld".into()] {
        if let Some(transform) = parse_sidecar(path, &sidecar_extension, parse_transform)? {
            return Ok(Some(Georeference { transform, crs: read_prj_file(path)?, nodata: None }));
        }
    }
    Ok(None)
}
