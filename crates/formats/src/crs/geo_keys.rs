//! GeoTIFF's GeoKeys, converted to and from WKT.

use std::collections::BTreeMap;

use super::definition::{Datum, Definition, convert_to_degrees, format_wkt};
use super::find_epsg_wkt;
use super::projection::{LAMBERT_CONIC, METHODS, PARAMETERS, Parameter, Projection, TRANSVERSE_MERCATOR};
use crate::GeoKeys;

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const GEOGRAPHIC_CRS: u16 = 2048;
const DATUM: u16 = 2050;
const ANGULAR_UNIT_SIZE: u16 = 2055;
const SEMI_MAJOR_AXIS: u16 = 2057;
const SEMI_MINOR_AXIS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const PRIME_MERIDIAN: u16 = 2061;
const PROJECTED_CRS: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const LINEAR_UNIT: u16 = 3076;
const LINEAR_UNIT_SIZE: u16 = 3077;

const MODEL_PROJECTED: u16 = 1;
const MODEL_GEOGRAPHIC: u16 = 2;
const PIXEL_IS_AREA: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
const METHOD_LAMBERT_CONIC_1SP: u16 = 9;
const USER_DEFINED: u16 = 32767;
/// The tags that hold the values which are not in the directory itself.
const DOUBLES_TAG: u16 = 34736;
const ASCII_TAG: u16 = 34737;
/// GDAL and ArcGIS store WKT behind this in a citation, for a CRS that they do not express in keys.
const WKT_PREFIX: &str = "ESRI PE String = ";

impl GeoKeys {
    /// Returns the entries after the header: key, location, count and value or offset.
    fn list_entries(&self) -> &[[u16; 4]] {
        self.directory.as_chunks().0.get(1..).unwrap_or_default()
    }

    fn find_entry(&self, key: u16, location: u16) -> Option<&[u16; 4]> {
        self.list_entries().iter().find(|entry| entry[..2] == [key, location])
    }

    fn get_short(&self, key: u16) -> Option<u16> {
        Some(self.find_entry(key, 0)?[3])
    }

    /// Returns the EPSG code in `key`, unless it is undefined or user-defined.
    fn get_code(&self, key: u16) -> Option<u16> {
        self.get_short(key).filter(|code| (1..USER_DEFINED).contains(code))
    }

    fn get_double(&self, key: u16) -> Option<f64> {
        self.doubles.get(usize::from(self.find_entry(key, DOUBLES_TAG)?[3])).copied()
    }

    fn get_text(&self, key: u16) -> Option<&str> {
        let [_, _, count, offset] = self.find_entry(key, ASCII_TAG)?.map(usize::from);
        Some(self.ascii.get(offset..(offset + count).min(self.ascii.len()))?.trim_end_matches('|'))
    }

    pub(crate) fn is_pixel_point(&self) -> bool {
        self.get_short(RASTER_TYPE) == Some(PIXEL_IS_POINT)
    }

    /// Returns the keys with the raster type PixelIsArea and only finite doubles, unless they declare no CRS.
    pub(super) fn normalise(mut self) -> Option<Self> {
        let declares_crs =
            [MODEL_TYPE, GEOGRAPHIC_CRS, PROJECTED_CRS].iter().any(|&key| self.get_code(key).is_some())
                || self.get_text(PROJECTED_CITATION).is_some();
        let entries = self.directory.as_chunks_mut::<4>().0.iter_mut().skip(1);
        entries.filter(|entry| entry[..2] == [RASTER_TYPE, 0]).for_each(|entry| entry[3] = PIXEL_IS_AREA);
        self.doubles.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = 0.0);
        declares_crs.then_some(self)
    }

    pub(super) fn is_geographic(&self) -> bool {
        match self.get_code(MODEL_TYPE) {
            Some(model) => model == MODEL_GEOGRAPHIC,
            None => self.get_short(PROJECTED_CRS).is_none() && self.get_short(GEOGRAPHIC_CRS).is_some(),
        }
    }

    /// Returns the code of the whole CRS, if it has one.
    pub(super) fn get_epsg_code(&self) -> Option<u16> {
        self.get_code(if self.is_geographic() { GEOGRAPHIC_CRS } else { PROJECTED_CRS })
    }

    pub(super) fn convert_to_wkt(&self) -> Option<String> {
        let cited = || self.get_text(PROJECTED_CITATION)?.strip_prefix(WKT_PREFIX);
        if let Some(wkt) = self.get_epsg_code().and_then(find_epsg_wkt).or_else(cited) {
            return Some(wkt.into());
        }
        let projection = if self.is_geographic() { None } else { Some(self.read_projection()?) };
        format_wkt(&self.read_datum()?, projection.as_ref())
    }

    fn read_datum(&self) -> Option<Datum> {
        // In this range, EPSG numbers a datum 2000 above its geographic CRS.
        let from_datum = || Some(self.get_code(DATUM).filter(|code| (6001..7000).contains(code))? - 2000);
        let registered = self.get_code(GEOGRAPHIC_CRS).or_else(from_datum).and_then(find_epsg_wkt);
        if let Some(definition) = registered.and_then(Definition::from_wkt) {
            return Some(definition.datum);
        }
        let [flattening, minor, meridian] =
            [INVERSE_FLATTENING, SEMI_MINOR_AXIS, PRIME_MERIDIAN].map(|key| self.get_double(key));
        let meridian = meridian.map(|angle| convert_to_degrees(angle, self.get_double(ANGULAR_UNIT_SIZE)));
        Some(Datum::from_ellipsoid(self.get_double(SEMI_MAJOR_AXIS)?, flattening, minor, meridian))
    }

    fn read_projection(&self) -> Option<Projection> {
        let unit = match self.get_code(LINEAR_UNIT) {
            None => self.get_double(LINEAR_UNIT_SIZE).unwrap_or(1.0),
            Some(9001) => 1.0,
            Some(9002) => 0.3048,
            Some(9003) => 1200.0 / 3937.0,
            Some(9036) => 1000.0,
            Some(_) => return None,
        };
        // These codes are the UTM zones of the northern and the southern hemisphere.
        if let Some(code @ (16001..=16060 | 16101..=16160)) = self.get_code(PROJECTION) {
            let parameters = BTreeMap::from([
                (Parameter::Latitude, 0.0),
                (Parameter::Longitude, f64::from(code % 100) * 6.0 - 183.0),
                (Parameter::Scale, 0.9996),
                (Parameter::FalseEasting, 5e5),
                (Parameter::FalseNorthing, if code > 16100 { 1e7 } else { 0.0 }),
            ]);
            return Some(Projection::new(Some(&TRANSVERSE_MERCATOR), parameters, unit));
        }
        let method = match self.get_code(METHOD)? {
            METHOD_LAMBERT_CONIC_1SP => &LAMBERT_CONIC,
            code => METHODS.iter().find(|method| method.geotiff_code == code)?,
        };
        let read_parameter = |&(parameter, _, keys): &(Parameter, _, &[u16])| {
            let value = keys.iter().find_map(|&key| self.get_double(key))?;
            Some((parameter, value * parameter.get_unit_size(unit)))
        };
        Some(Projection::new(Some(method), PARAMETERS.iter().filter_map(read_parameter).collect(), unit))
    }

    /// Returns the keys for `wkt`: its EPSG code if its `definition` has one, and otherwise the text itself.
    pub(super) fn from_wkt(wkt: &str, definition: Option<&Definition>) -> Self {
        let mut ascii = String::new();
        let code = definition
            .and_then(|it| Some((it.epsg_code.filter(|&code| code < USER_DEFINED)?, &it.projection)));
        let (model, crs_entry) = match code {
            Some((code, Some(_))) => (MODEL_PROJECTED, [PROJECTED_CRS, 0, 1, code]),
            Some((code, None)) => (MODEL_GEOGRAPHIC, [GEOGRAPHIC_CRS, 0, 1, code]),
            None => {
                let text = wkt.replace(|it: char| !it.is_ascii_graphic() || it == '|', " ");
                ascii = format!("{WKT_PREFIX}{}|", Vec::from_iter(text.split_whitespace()).join(" "));
                (USER_DEFINED, [PROJECTED_CITATION, ASCII_TAG, ascii.len() as u16, 0])
            }
        };
        let entries =
            [[1, 1, 0, 3], [MODEL_TYPE, 0, 1, model], [RASTER_TYPE, 0, 1, PIXEL_IS_AREA], crs_entry];
        Self { directory: entries.concat(), doubles: Vec::new(), ascii }
    }
}
