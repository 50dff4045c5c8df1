//! Assigns the channels of a file to the grids that an `--in` names.

use anyhow::{Result, bail, ensure};
use halogrid_formats::{Channels, Metadata};

/// Where the values of a grid come from.
#[derive(Clone, Copy)]
pub enum Origin {
    Channel(usize),
    /// Red, green and blue, which must be equal. Many programs save a grey image so.
    EqualColours,
    Luma,
}

/// Returns the origin of each of `grid_count` grids. `converts_to_grey` is the flag `--grey`.
pub fn assign_channels(
    metadata: &Metadata,
    grid_count: usize,
    converts_to_grey: bool,
) -> Result<Vec<Origin>> {
    let (channel_count, list_channels) =
        (metadata.channel_count, |count| (0..count).map(Origin::Channel).collect());
    let mut origins: Vec<_> = match (metadata.channels, grid_count) {
        (Channels::Bands, _) if grid_count == channel_count => list_channels(channel_count),
        (Channels::Bands, _) if channel_count == 1 => {
            bail!("it has one channel, for {grid_count} names; give each grid an --in of its own")
        }
        (Channels::Bands, _) => {
            bail!("it has {channel_count} channels; give a name for each, as in `--in a,b=PATH`")
        }
        (Channels::Grey, 1 | 2) => list_channels(1),
        (Channels::Grey, 3 | 4) => vec![Origin::Channel(0); 3],
        (Channels::Colour, 1 | 2) if converts_to_grey => vec![Origin::Luma],
        (Channels::Colour, 1 | 2) => vec![Origin::EqualColours],
        (Channels::Colour, 3 | 4) => list_channels(3),
        _ => bail!("an image has at most 4 channels"),
    };
    if origins.len() < grid_count {
        ensure!(channel_count % 2 == 0, "it has no alpha channel for the last name");
        origins.push(Origin::Channel(channel_count - 1));
    }
    Ok(origins)
}
