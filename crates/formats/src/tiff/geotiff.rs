//! The GeoTIFF tags of a page, and GDAL's nodata tag.

use anyhow::{Context, Result};
use tiff::tags::{Tag, Type, ValueBuffer};

use super::decoder::Decoder;
use crate::{Crs, GeoKeys, Georeference, Transform};

fn read_doubles(decoder: &mut Decoder, tag: Tag) -> Result<Vec<f64>> {
    Ok(decoder.find_tag(tag)?.map(|value| value.into_f64_vec()).transpose()?.unwrap_or_default())
}

/// Text that is not UTF-8 keeps its length, since GeoKeys refer to it by offset.
fn read_ascii(decoder: &mut Decoder, tag: Tag) -> Result<Option<String>> {
    let mut buffer = ValueBuffer::empty(Type::ASCII);
    let entry = decoder.image_ifd().find_tag_buf(tag, &mut buffer)?;
    let characters = buffer.as_bytes().iter().take_while(|&&byte| byte != 0);
    Ok(entry.map(|_| characters.map(|&byte| if byte.is_ascii() { byte.into() } else { '?' }).collect()))
}

/// `origin_shift` is the position in cells that the raster coordinates (0, 0) stand for.
fn read_transform(decoder: &mut Decoder, origin_shift: f64) -> Result<Option<Transform>> {
    let scale = read_doubles(decoder, Tag::ModelPixelScaleTag)?;
    let tie_points = read_doubles(decoder, Tag::ModelTiepointTag)?;
    if let (&[dx, dy, ..], &[column, row, _, x, y, ..]) = (&scale[..], &tie_points[..]) {
        // As in GDAL, a negative y scale means north-up too. South-up files have the matrix below.
        let position = [column + origin_shift, row + origin_shift];
        return Ok(Transform::from_tie_point(position, [x, y], [dx, 0.0], [0.0, -dy.abs()]));
    }
    Ok(match read_doubles(decoder, Tag::ModelTransformationTag)?[..] {
        [a, b, _, x, d, e, _, y, ..] => Transform::from_tie_point([origin_shift; 2], [x, y], [a, d], [b, e]),
        _ => None,
    })
}

fn parse_nodata(text: &str) -> Result<f64> {
    match text.trim() {
        // Microsoft's C library printed these.
        "1.#QNAN" | "-1.#QNAN" | "-1.#IND" => Ok(f64::NAN),
        "1.#INF" => Ok(f64::INFINITY),
        "-1.#INF" => Ok(f64::NEG_INFINITY),
        text => text.replace(',', ".").parse().ok().with_context(|| {
            format!("its nodata value {text:?} is not a number; correct it with `gdal_edit -a_nodata`")
        }),
    }
}

pub fn read_georeference(decoder: &mut Decoder) -> Result<Georeference> {
    let keys = GeoKeys {
        directory: decoder.find_tag_unsigned_vec(Tag::GeoKeyDirectoryTag)?.unwrap_or_default(),
        doubles: read_doubles(decoder, Tag::GeoDoubleParamsTag)?,
        ascii: read_ascii(decoder, Tag::GeoAsciiParamsTag)?.unwrap_or_default(),
    };
    let nodata = read_ascii(decoder, Tag::GdalNodata)?.filter(|text| !text.trim().is_empty());
    Ok(Georeference {
        transform: read_transform(decoder, if keys.is_pixel_point() { 0.5 } else { 0.0 })?,
        crs: Crs::from_geo_keys(keys),
        nodata: nodata.as_deref().map(parse_nodata).transpose()?,
    })
}
