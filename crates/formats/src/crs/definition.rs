//! What a CRS means, independent of any format: its datum and its projection. It is read from and written to WKT.

use super::projection::Parameter::{self, FalseEasting, FalseNorthing, Scale};
use super::projection::{Method, PARAMETERS, Projection};
use super::wkt::Node;

const PROJECTED: &[&str] = &["PROJCS", "PROJCRS", "PROJECTEDCRS"];
const GEOGRAPHIC: &[&str] = &["GEOGCS", "GEOGCRS", "GEOGRAPHICCRS", "GEODCRS", "BASEGEOGCRS", "BASEGEODCRS"];
const UNITS: &[&str] = &["UNIT", "ANGLEUNIT", "LENGTHUNIT", "SCALEUNIT"];

pub struct Definition {
    pub epsg_code: Option<u16>,
    pub datum: Datum,
    pub projection: Option<Projection>,
}

pub struct Datum {
    pub name: String,
    /// The code of the geographic CRS on this datum.
    pub epsg_code: Option<u16>,
    /// In metres.
    pub semi_major_axis: f64,
    /// 0 for a sphere.
    pub inverse_flattening: f64,
    /// In degrees east of Greenwich.
    pub prime_meridian: f64,
}

/// Returns the factor from the unit that `node` declares to metres or radians.
fn get_unit(node: &Node) -> Option<f64> {
    node.find_child(UNITS)?.get_number(1)
}

/// Converts an angle in a unit of this many radians. Degrees stay exact.
pub fn convert_to_degrees(angle: f64, radians_per_unit: Option<f64>) -> f64 {
    let factor = radians_per_unit.map(f64::to_degrees).filter(|factor| (factor - 1.0).abs() > 1e-9);
    angle * factor.unwrap_or(1.0)
}

impl Datum {
    /// Creates a datum of which only the ellipsoid is known. It needs `inverse_flattening` or `semi_minor_axis`,
    /// unless it is a sphere.
    pub fn from_ellipsoid(
        semi_major_axis: f64,
        inverse_flattening: Option<f64>,
        semi_minor_axis: Option<f64>,
        prime_meridian: Option<f64>,
    ) -> Self {
        let derived = semi_minor_axis.map(|minor| semi_major_axis / (semi_major_axis - minor));
        let inverse_flattening = inverse_flattening.or(derived).filter(|value| value.is_finite());
        Self {
            name: "unknown".into(),
            epsg_code: None,
            semi_major_axis,
            inverse_flattening: inverse_flattening.unwrap_or(0.0),
            prime_meridian: prime_meridian.unwrap_or(0.0),
        }
    }

    fn from_node(geographic: &Node) -> Option<Self> {
        let datum = geographic.find_child(&["DATUM", "ENSEMBLE", "GEODETICDATUM"])?;
        let ellipsoid = datum.find_child(&["SPHEROID", "ELLIPSOID"])?;
        let meridian = geographic.find_child(&["PRIMEM"]);
        Some(Self {
            name: datum.get_name().into(),
            epsg_code: geographic.get_epsg_code(),
            semi_major_axis: ellipsoid.get_number(1)? * get_unit(ellipsoid).unwrap_or(1.0),
            inverse_flattening: ellipsoid.get_number(2)?,
            prime_meridian: meridian
                .and_then(|node| Some(convert_to_degrees(node.get_number(1)?, get_unit(node))))
                .unwrap_or(0.0),
        })
    }

    /// Datums are told apart by their codes if both have one, and otherwise by their ellipsoids.
    fn is_equivalent(&self, other: &Self) -> bool {
        if let Some((code, other_code)) = self.epsg_code.zip(other.epsg_code) {
            return code == other_code;
        }
        (self.semi_major_axis - other.semi_major_axis).abs() < 0.5
            && (self.inverse_flattening - other.inverse_flattening).abs() < 1e-3
            && (self.prime_meridian - other.prime_meridian).abs() < 1e-5
    }

    fn format_wkt(&self) -> String {
        let Self { name, semi_major_axis, inverse_flattening, prime_meridian, .. } = self;
        let name = name.trim_end_matches(" ensemble");
        let meridian_name = if *prime_meridian == 0.0 { "Greenwich" } else { "unknown" };
        let authority =
            self.epsg_code.map(|code| format!(",AUTHORITY[\"EPSG\",\"{code}\"]")).unwrap_or_default();
        format!(
            "GEOGCS[\"{name}\",DATUM[\"{name}\",SPHEROID[\"unknown\",{semi_major_axis},{inverse_flattening}]],\
             PRIMEM[\"{meridian_name}\",{prime_meridian}],UNIT[\"degree\",0.0174532925199433]{authority}]"
        )
    }
}

fn parse_projection(projected: &Node, geographic: &Node) -> Option<Projection> {
    let axis_unit = projected.find_child(&["AXIS"]).and_then(get_unit);
    let metres_per_unit = get_unit(projected).or(axis_unit)?;
    let conversion = projected.find_child(&["CONVERSION"]).unwrap_or(projected);
    let method_name = conversion.find_child(&["PROJECTION", "METHOD"])?.get_name();
    // GDAL's WKT 1 gives web Mercator as a plain Mercator, with an extension that overrides it.
    let is_overridden = projected.find_child(&["EXTENSION"]).is_some();
    let parse_parameter = |node: &Node| {
        let (parameter, value) = (Parameter::find_by_name(node.get_name())?, node.get_number(1)?);
        let value = match parameter {
            Scale => value,
            FalseEasting | FalseNorthing => value * get_unit(node).unwrap_or(metres_per_unit),
            _ => convert_to_degrees(value, get_unit(node).or_else(|| get_unit(geographic))),
        };
        Some((parameter, value))
    };
    let parameters = conversion.children.iter().filter(|child| child.has_keyword(&["PARAMETER"]));
    let method = Method::find_by_name(method_name).filter(|_| !is_overridden);
    Some(Projection::new(method, parameters.filter_map(parse_parameter).collect(), metres_per_unit))
}

impl Definition {
    /// Returns the horizontal CRS in `root`, unless it is neither geographic nor projected.
    pub fn from_node(root: &Node) -> Option<Self> {
        // A bound CRS has its own before the target's, and a compound CRS its horizontal part first.
        let horizontal = root.find_descendant(&[PROJECTED, GEOGRAPHIC].concat())?;
        let geographic = horizontal.find_descendant(GEOGRAPHIC)?;
        if horizontal.find_child(&["DERIVINGCONVERSION"]).is_some() {
            return None;
        }
        let is_projected = horizontal.has_keyword(PROJECTED);
        Some(Self {
            epsg_code: horizontal.get_epsg_code(),
            datum: Datum::from_node(geographic)?,
            projection: if is_projected { Some(parse_projection(horizontal, geographic)?) } else { None },
        })
    }

    pub fn from_wkt(wkt: &str) -> Option<Self> {
        Self::from_node(&Node::parse(wkt)?)
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        let has_same_projection = match (&self.projection, &other.projection) {
            (Some(projection), Some(other)) => projection.is_equivalent(other),
            (projection, other) => projection.is_none() && other.is_none(),
        };
        self.epsg_code.is_some() && self.epsg_code == other.epsg_code
            || has_same_projection && self.datum.is_equivalent(&other.datum)
    }
}

/// Formats a CRS that has no name or code as WKT 1, unless the method of `projection` is unknown.
pub fn format_wkt(datum: &Datum, projection: Option<&Projection>) -> Option<String> {
    let geographic = datum.format_wkt();
    let Some(projection) = projection else { return Some(geographic) };
    let (method, unit) = (projection.get_wkt_name()?, projection.metres_per_unit);
    let unit_name = if unit == 1.0 { "metre" } else { "unknown" };
    let parameters = String::from_iter(PARAMETERS.iter().filter_map(|(parameter, name, _)| {
        let value = projection.parameters.get(parameter)? / parameter.get_unit_size(unit);
        Some(format!("PARAMETER[\"{name}\",{value}],"))
    }));
    Some(format!(
        "PROJCS[\"unknown\",{geographic},PROJECTION[\"{method}\"],{parameters}UNIT[\"{unit_name}\",{unit}]]"
    ))
}
