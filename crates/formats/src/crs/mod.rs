//! Coordinate reference systems: converts between GeoKeys, EPSG codes, WKT and CF grid mappings, and compares two.
//! Coordinates are never reprojected.

mod definition;
mod geo_keys;
mod grid_mapping;
mod projection;
mod wkt;

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::definition::Definition;
use self::wkt::Node;
use crate::source::parse_sidecar;
use crate::{Crs, GeoKeys};

/// A GeoKey counts its characters in 16 bits.
const MAX_WKT_BYTES: usize = 60_000;

fn find_epsg_wkt(code: u16) -> Option<&'static str> {
    epsg_utils::epsg_to_wkt2(code.into()).ok()
}

/// Reads the `.prj` file beside `path`, if there is one.
pub fn read_prj_file(path: &Path) -> Result<Option<Crs>> {
    let parse_crs = |text: &str| {
        let parse = || parse_arc_info(text).map_or_else(|| Crs::from_wkt(text), Ok);
        (!text.trim().is_empty()).then(parse).transpose()
    };
    Ok(parse_sidecar(path, "prj", parse_crs)?.flatten())
}

/// Parses the keywords that ArcGIS writes beside an ASCII grid, for geographic and UTM coordinates on the usual datums.
fn parse_arc_info(text: &str) -> Option<Crs> {
    let text = text.to_uppercase();
    let get_value = |keyword| {
        let mut lines = text.lines().map(str::split_whitespace);
        lines.find_map(|mut words| if words.next() == Some(keyword) { words.next() } else { None })
    };
    // The geographic CRS, the code before that of UTM zone 1N, and the number of zones.
    let (geographic_code, utm_base, zone_count) = match get_value("DATUM")? {
        "WGS84" => (4326, 32600, 60),
        "NAD83" => (4269, 26900, 23),
        "NAD27" => (4267, 26700, 22),
        _ => return None,
    };
    let code = match (get_value("PROJECTION")?, get_value("UNITS")?) {
        ("GEOGRAPHIC", "DD") => geographic_code,
        ("UTM", "METERS") => {
            let zone: i16 = get_value("ZONE")?.parse().ok()?;
            let is_south = zone < 0 || get_value("YSHIFT").and_then(|shift| shift.parse().ok()) == Some(1e7);
            let zone = Some(zone.unsigned_abs()).filter(|zone| (1..=zone_count).contains(zone))?;
            // Only WGS 84 has southern zones.
            utm_base + zone + if is_south { (geographic_code == 4326).then_some(100)? } else { 0 }
        }
        _ => return None,
    };
    Crs::from_wkt(find_epsg_wkt(code)?).ok()
}

impl Crs {
    fn from_parts(geo_keys: GeoKeys, wkt: Option<String>, definition: Option<Definition>) -> Self {
        let (grid_mapping_name, parameters) =
            definition.as_ref().and_then(grid_mapping::format_grid_mapping).unzip();
        let projection = definition.as_ref().and_then(|definition| definition.projection.as_ref());
        Self {
            is_geographic: definition.as_ref().map_or(geo_keys.is_geographic(), |it| it.projection.is_none()),
            metres_per_unit: projection.map(|it| it.metres_per_unit).filter(|metres| metres.is_normal()),
            geo_keys,
            wkt,
            grid_mapping_name,
            grid_mapping_parameters: parameters.unwrap_or_default(),
        }
    }

    /// Returns the CRS that `keys` declare, if they declare one.
    pub(crate) fn from_geo_keys(keys: GeoKeys) -> Option<Self> {
        let keys = keys.normalise()?;
        let wkt = keys.convert_to_wkt();
        let definition = wkt.as_deref().and_then(Definition::from_wkt);
        Some(Self::from_parts(keys, wkt, definition))
    }

    pub(crate) fn from_wkt(wkt: &str) -> Result<Self> {
        let wkt = wkt.trim();
        ensure!(wkt.len() <= MAX_WKT_BYTES, "its CRS is past the limit of {MAX_WKT_BYTES} bytes");
        let root = Node::parse(wkt)
            .context("its CRS is not well-known text; write it with `gdalsrsinfo -o wkt1`")?;
        let definition = Definition::from_node(&root);
        Ok(Self::from_parts(GeoKeys::from_wkt(wkt, definition.as_ref()), Some(wkt.into()), definition))
    }

    /// Returns the CRS of a CF grid mapping that has no WKT, unless its projection is unknown.
    pub(crate) fn from_grid_mapping(name: &str, get_numbers: impl Fn(&str) -> Vec<f64>) -> Option<Self> {
        Self::from_wkt(&grid_mapping::convert_to_wkt(name, get_numbers)?).ok()
    }

    fn parse_definition(&self) -> Option<Definition> {
        Definition::from_wkt(self.wkt.as_deref()?)
    }

    /// Returns whether the two have the same datum and projection, however they are spelled.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        if let Some((definition, other)) = self.parse_definition().zip(other.parse_definition()) {
            return definition.is_equivalent(&other);
        }
        let codes = self.geo_keys.get_epsg_code().zip(other.geo_keys.get_epsg_code());
        codes.map_or(self.geo_keys == other.geo_keys, |(code, other_code)| code == other_code)
    }
}

impl fmt::Display for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.geo_keys.get_epsg_code(), &self.wkt) {
            (Some(code), _) => write!(f, "EPSG:{code}"),
            (None, Some(wkt)) => f.write_str(wkt),
            (None, None) => write!(f, "the CRS with the GeoKeys {:?}", self.geo_keys.directory),
        }
    }
}
