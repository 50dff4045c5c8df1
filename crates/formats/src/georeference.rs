//! The position of a raster on the map, and its nodata value. Readers produce it, and writers and checkpoints keep it.

use serde::{Deserialize, Serialize};

/// What the inputs of a run declare. Each field is `None` if no input has it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Georeference {
    /// The position of the cells.
    pub transform: Option<Transform>,
    /// The coordinate system of `transform`.
    pub crs: Option<Crs>,
    /// The nodata value of the first input that has one. It may be NaN or infinite, and may not fit an output's type.
    #[serde(with = "float_as_text")]
    pub nodata: Option<f64>,
}

/// An affine map from (column, row) to CRS coordinates. (0, 0) is the outer corner of the first cell.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Transform {
    /// The x and y of that corner.
    pub origin: [f64; 2],
    /// The change of x and y from one column to the next. Its y is 0 unless the raster is rotated.
    pub column_step: [f64; 2],
    /// The change of x and y from one row to the next. Its y is negative if north is up.
    pub row_step: [f64; 2],
}

impl Transform {
    /// What GDAL reports for a raster that has no transform.
    pub const IDENTITY: Self = Self { origin: [0.0; 2], column_step: [1.0, 0.0], row_step: [0.0, 1.0] };

    /// Returns the transform that maps (`column`, `row`) to `point`, unless it is singular or not finite.
    pub(crate) fn from_tie_point(
        [column, row]: [f64; 2],
        point: [f64; 2],
        column_step: [f64; 2],
        row_step: [f64; 2],
    ) -> Option<Self> {
        let origin = Self { origin: point, column_step, row_step }.map_point(-column, -row);
        let determinant = column_step[0] * row_step[1] - column_step[1] * row_step[0];
        let is_valid = determinant.is_normal() && origin.iter().all(|value| value.is_finite());
        is_valid.then_some(Self { origin, column_step, row_step })
    }

    /// Returns the x and y of a position in cells. The centre of the first cell is (0.5, 0.5).
    pub fn map_point(&self, column: f64, row: f64) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + column * self.column_step[axis] + row * self.row_step[axis])
    }

    /// Returns whether x depends on the row or y on the column, so that 1D coordinate variables cannot express it.
    pub fn is_rotated(&self) -> bool {
        self.column_step[1] != 0.0 || self.row_step[0] != 0.0
    }
}

/// A coordinate reference system in the form of each output format. The reader converts it, so writers only copy.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Crs {
    /// Whether x and y are longitude and latitude in degrees.
    pub is_geographic: bool,
    /// The length of a unit of x and y, if they are projected.
    pub metres_per_unit: Option<f64>,
    /// For GeoTIFF.
    pub geo_keys: GeoKeys,
    /// For the `crs_wkt` attribute of a CF grid mapping. It is `None` if GeoTIFF keys have no known equivalent.
    pub wkt: Option<String>,
    /// The `grid_mapping_name` of a CF grid mapping, if CF has the projection.
    pub grid_mapping_name: Option<String>,
    /// The numeric attributes that go with `grid_mapping_name`, such as `false_easting`.
    pub grid_mapping_parameters: Vec<(String, Vec<f64>)>,
}

/// The values of GeoTIFF's three CRS tags. The raster type is always PixelIsArea, as in [`Transform`].
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct GeoKeys {
    /// `GeoKeyDirectoryTag`, with its header.
    pub directory: Vec<u16>,
    /// `GeoDoubleParamsTag`, which is omitted if this is empty.
    pub doubles: Vec<f64>,
    /// `GeoAsciiParamsTag`, likewise. It is ASCII, and has no NUL.
    pub ascii: String,
}

/// JSON has no number for NaN or infinity.
mod float_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        value.map(|value| format!("{value:?}")).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?;
        text.map(|text| text.parse().map_err(Error::custom)).transpose()
    }
}
