//! How a tensor is laid out over the devices of one replica.

use thalweg_formats::proto::OpSharding;
use thalweg_tensor::{Result, bail, error, require};

/// Far above any real machine, and low enough that a forged count cannot exhaust memory.
pub const MAX_DEVICES: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sharding {
    Replicated,
    OnDevice(usize),
    /// `devices` is an array of the shape `tiles`, with one more axis for the devices that hold the same tile.
    Tiled {
        tiles: Vec<usize>,
        devices: Vec<usize>,
    },
}

impl Sharding {
    pub fn along(axis: usize, rank: usize, devices: usize) -> Sharding {
        let tiles = (0..rank).map(|at| if at == axis { devices } else { 1 }).collect();
        Sharding::Tiled { tiles, devices: (0..devices).collect() }
    }

    /// `None` if the annotation leaves it open.
    pub(crate) fn decode(proto: &OpSharding, rank: usize) -> Result<Option<Sharding>> {
        Ok(Some(match proto.r#type {
            0 => Sharding::Replicated,
            1 => match counts(&proto.tile_assignment_devices, 0)?[..] {
                [device] => Sharding::OnDevice(device),
                ref devices => bail!("a sharding on one device lists {} devices", devices.len()),
            },
            3 => tiled(proto, rank)?,
            5 => return Ok(None),
            other => bail!(Unimplemented, "Thalweg lacks shardings of type {other}, such as manual ones"),
        }))
    }

    /// The fewest devices that it can be used with.
    pub(crate) fn devices_needed(&self) -> usize {
        match self {
            Sharding::Replicated => 1,
            Sharding::OnDevice(device) => device + 1,
            Sharding::Tiled { devices, .. } => devices.len(),
        }
    }

    pub(crate) fn check_fit(&self, partitions: usize) -> Result<()> {
        let problem = match self {
            Sharding::OnDevice(device) if *device >= partitions => format!("the sharding names the device {device}"),
            Sharding::Tiled { tiles, devices } if devices.len() != partitions => {
                format!("the sharding puts {tiles:?} tiles on {} devices", devices.len())
            }
            _ => return Ok(()),
        };
        Err(error!("{problem}, and there are {partitions} partitions")
            .note("try", format!("--partitions {}", self.devices_needed())))
    }

    /// Whether every device has an equal part, as it must of an argument or a result.
    pub(crate) fn is_even(&self, shape: &[usize]) -> bool {
        match self {
            Sharding::Replicated => true,
            Sharding::OnDevice(_) => false,
            Sharding::Tiled { tiles, .. } => shape.iter().zip(tiles).all(|(size, tiles)| size % tiles == 0),
        }
    }
}

fn counts(numbers: &[i64], least: usize) -> Result<Vec<usize>> {
    let count = |&number: &i64| usize::try_from(number).ok().filter(|count| (least..=MAX_DEVICES).contains(count));
    let counts = numbers.iter().map(count).collect::<Option<_>>();
    counts.ok_or_else(|| error!("a sharding's numbers must be from {least} to {MAX_DEVICES}, and {numbers:?} are not"))
}

fn tiled(proto: &OpSharding, rank: usize) -> Result<Sharding> {
    require!(proto.last_tile_dims.iter().all(|&kind| kind == 0), Unimplemented, "Thalweg lacks manual subgroups");
    let mut tiles = counts(&proto.tile_assignment_dimensions, 1)?;
    let total = tiles.iter().fold(1usize, |total, &count| total.saturating_mul(count));
    require!(total <= MAX_DEVICES, "the sharding needs {total} devices, and at most {MAX_DEVICES} are allowed");
    let copying = proto.last_tile_dims.len().max(proto.replicate_on_last_tile_dim.into());
    let own = tiles.len().saturating_sub(copying);
    require!(
        own + copying == tiles.len() && own == rank,
        "the sharding tiles {own} axes as {tiles:?}, and the tensor has rank {rank}"
    );
    let devices = match counts(&proto.iota_reshape_dims, 1)? {
        shape if shape.is_empty() => counts(&proto.tile_assignment_devices, 0)?,
        shape => {
            let order: Vec<_> = proto.iota_transpose_perm.iter().map(|&axis| axis as usize).collect();
            let fits = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size)) == Some(total);
            require!(
                fits && is_permutation(&order, shape.len()),
                "the devices {shape:?} in the order {order:?} do not fill {tiles:?} tiles"
            );
            transposed_iota(&shape, &order)
        }
    };
    require!(is_permutation(&devices, total), "{tiles:?} tiles need each of {total} devices once, not {devices:?}");
    tiles.truncate(own);
    Ok(Sharding::Tiled { tiles, devices })
}

pub(crate) fn is_permutation(numbers: &[usize], count: usize) -> bool {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    sorted.into_iter().eq(0..count)
}

/// `arange(..).reshape(shape).transpose(order)`, flat.
pub(crate) fn transposed_iota(shape: &[usize], order: &[usize]) -> Vec<usize> {
    order.iter().fold(vec![0], |starts, &axis| {
        let stride: usize = shape[axis + 1..].iter().product();
        starts.into_iter().flat_map(|start| (0..shape[axis]).map(move |at| start + at * stride)).collect()
    })
}
