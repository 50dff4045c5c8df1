//! The common map projections and their parameters, with their names in WKT, GeoTIFF and CF.

use std::collections::BTreeMap;

use self::Parameter::{FalseEasting, FalseNorthing, Latitude, Longitude, Parallel1, Parallel2, Scale};

/// Angles are in degrees, and lengths in metres.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Parameter {
    Latitude,
    Longitude,
    Parallel1,
    Parallel2,
    Scale,
    FalseEasting,
    FalseNorthing,
}

type Parameters = BTreeMap<Parameter, f64>;

/// Each parameter, its name in WKT 1, and the GeoKeys that can hold it.
pub const PARAMETERS: [(Parameter, &str, &[u16]); 7] = [
    (Latitude, "latitude_of_origin", &[3081, 3085, 3089]),
    (Longitude, "central_meridian", &[3080, 3084, 3088, 3095]),
    (Parallel1, "standard_parallel_1", &[3078]),
    (Parallel2, "standard_parallel_2", &[3079]),
    (Scale, "scale_factor", &[3092, 3093]),
    (FalseEasting, "false_easting", &[3082, 3086, 3090]),
    (FalseNorthing, "false_northing", &[3083, 3087, 3091]),
];

type Name = &'static str;

#[derive(Clone, Copy, PartialEq)]
pub struct Method {
    /// The name in WKT 1.
    pub name: Name,
    /// The names in ESRI's dialect and in WKT 2, after [`normalise_name`].
    aliases: &'static [Name],
    /// The value of `ProjCoordTransGeoKey`.
    pub geotiff_code: u16,
    /// CF's `grid_mapping_name`, or empty.
    pub cf_name: Name,
}

const fn define_method(name: Name, geotiff_code: u16, cf_name: Name, aliases: &'static [Name]) -> Method {
    Method { name, aliases, geotiff_code, cf_name }
}

pub const TRANSVERSE_MERCATOR: Method = METHODS[0];
const MERCATOR: Method = METHODS[1];
pub const LAMBERT_CONIC: Method = METHODS[2];
pub const POLAR_STEREOGRAPHIC: Method = METHODS[3];
#[rustfmt::skip]
pub const METHODS: [Method; 16] = [
    define_method("Transverse_Mercator", 1, "transverse_mercator", &["gausskruger"]),
    define_method("Mercator_1SP", 7, "mercator", &["mercator", "mercator2sp", "mercatorvarianta", "mercatorvariantb"]),
    define_method("Lambert_Conformal_Conic_2SP", 8, "lambert_conformal_conic", &[
        "lambertconformalconic", "lambertconformalconic1sp", "lambertconicconformal1sp", "lambertconicconformal2sp",
    ]),
    define_method("Polar_Stereographic", 15, "polar_stereographic", &[
        "polarstereographicvarianta", "polarstereographicvariantb", "stereographicnorthpole", "stereographicsouthpole",
    ]),
    define_method("Lambert_Azimuthal_Equal_Area", 10, "lambert_azimuthal_equal_area", &[]),
    define_method("Albers_Conic_Equal_Area", 11, "albers_conical_equal_area", &["albers", "albersequalarea"]),
    define_method("Azimuthal_Equidistant", 12, "azimuthal_equidistant", &[]),
    define_method("Equidistant_Conic", 13, "", &[]),
    define_method("Stereographic", 14, "stereographic", &[]),
    define_method("Oblique_Stereographic", 16, "", &["doublestereographic"]),
    define_method("Equirectangular", 17, "", &["equidistantcylindrical", "platecarree"]),
    define_method("Cassini_Soldner", 18, "", &["cassini"]),
    define_method("Orthographic", 21, "orthographic", &[]),
    define_method("Polyconic", 22, "", &["americanpolyconic"]),
    define_method("Sinusoidal", 24, "sinusoidal", &[]),
    define_method("Cylindrical_Equal_Area", 28, "lambert_cylindrical_equal_area", &["lambertcylindricalequalarea"]),
];

/// Returns the letters and digits of `name`, in lower case.
fn normalise_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|character| character.to_ascii_lowercase()).collect()
}

impl Method {
    pub fn find_by_name(name: &str) -> Option<&'static Self> {
        let name = normalise_name(name);
        METHODS.iter().find(|method| normalise_name(method.name) == name || method.aliases.contains(&&*name))
    }
}

impl Parameter {
    /// Returns the size of its unit in a CRS whose lengths are in units of `metres_per_unit`.
    pub fn get_unit_size(self, metres_per_unit: f64) -> f64 {
        if matches!(self, FalseEasting | FalseNorthing) { metres_per_unit } else { 1.0 }
    }

    /// Identifies the `name` of a parameter in any dialect of WKT.
    pub fn find_by_name(name: &str) -> Option<Self> {
        let name = normalise_name(name);
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        Some(match () {
            () if has_any(&["easting"]) => FalseEasting,
            () if has_any(&["northing"]) => FalseNorthing,
            () if has_any(&["scalefactor"]) => Scale,
            () if has_any(&["standardparallel2", "2ndstandardparallel"]) => Parallel2,
            () if has_any(&["standardparallel"]) => Parallel1,
            () if has_any(&["latitudeof"]) => Latitude,
            () if has_any(&["longitudeof", "centralmeridian"]) => Longitude,
            () => return None,
        })
    }
}

pub struct Projection {
    /// `None` if it is not among [`METHODS`].
    pub method: Option<&'static Method>,
    pub parameters: Parameters,
    /// The length of a unit of x and y.
    pub metres_per_unit: f64,
}

impl Projection {
    /// Brings the variants of `method` to one form, so that equal projections have equal `parameters`.
    pub fn new(method: Option<&'static Method>, mut parameters: Parameters, metres_per_unit: f64) -> Self {
        let [latitude, first, second] =
            [Latitude, Parallel1, Parallel2].map(|key| parameters.get(&key).copied());
        match (method, first, second) {
            (Some(&POLAR_STEREOGRAPHIC), Some(parallel), _) => {
                parameters.remove(&Parallel1);
                parameters.insert(Latitude, parallel);
            }
            (Some(&LAMBERT_CONIC), Some(parallel), None) if latitude == Some(parallel) => {
                parameters.remove(&Parallel1);
            }
            (Some(&LAMBERT_CONIC), Some(parallel), None) => drop(parameters.insert(Parallel2, parallel)),
            _ => {}
        }
        Self { method, parameters, metres_per_unit }
    }

    /// Returns the value of `parameter`, or its default.
    pub fn get_value(&self, parameter: Parameter) -> f64 {
        self.parameters.get(&parameter).copied().unwrap_or(if parameter == Scale { 1.0 } else { 0.0 })
    }

    /// Returns the name of the method in WKT 1, which depends on the parameters for some.
    pub fn get_wkt_name(&self) -> Option<&'static str> {
        Some(match (self.method?, self.parameters.contains_key(&Parallel1)) {
            (&LAMBERT_CONIC, false) => "Lambert_Conformal_Conic_1SP",
            (&MERCATOR, true) => "Mercator_2SP",
            (method, _) => method.name,
        })
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        let list_values = |projection: &Self| {
            let mut values = PARAMETERS.map(|(parameter, ..)| projection.get_value(parameter));
            // The order of the standard parallels has no meaning.
            values[Parallel1 as usize..=Parallel2 as usize].sort_by(f64::total_cmp);
            values.into_iter().chain([projection.metres_per_unit])
        };
        let is_near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-7 * a.abs().max(1.0);
        self.method == other.method && list_values(self).zip(list_values(other)).all(is_near)
    }
}
