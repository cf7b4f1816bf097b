//! XLA's arrays of devices as Shardy's meshes. Shardings propagate best within one mesh, so they share one if they can.

use super::text::list;
use crate::program::{DeviceOp, DeviceStep, Step};
use crate::sharding::transposed_iota;
use crate::{Program, Sharding};

pub(super) struct Meshes {
    /// The sizes of the shared mesh's axes.
    shared: Vec<usize>,
    /// Each has a mesh of its own.
    others: Vec<Sharding>,
}

impl Meshes {
    pub(super) fn new(program: &Program) -> Meshes {
        let annotations = program.body.all_steps().into_iter().filter_map(|step| match step {
            Step::Device(DeviceStep { op: DeviceOp::Shard(sharding), .. }) => Some(sharding),
            _ => None,
        });
        let all: Vec<_> = program.inputs.iter().filter_map(|slot| slot.sharding.as_ref()).chain(annotations).collect();
        let on = |shared: Vec<usize>| {
            let mut others = Vec::new();
            for &sharding in all.iter().filter(|sharding| axes_of(&shared, sharding).is_none()) {
                others.extend((!others.contains(sharding)).then(|| sharding.clone()));
            }
            Meshes { shared, others }
        };
        let (mut factors, mut rest) = (Vec::new(), program.partitions);
        while let Some(factor) = (2..=rest).find(|factor| rest % factor == 0) {
            factors.push(factor);
            rest /= factor;
        }
        let candidates = [vec![program.partitions], factors.clone(), factors.into_iter().rev().collect()];
        let best = candidates.into_iter().map(on).min_by_key(|meshes| meshes.others.len());
        best.filter(|_| program.partitions > 1).unwrap_or(Meshes { shared: Vec::new(), others: Vec::new() })
    }

    pub(super) fn declarations(&self) -> Vec<String> {
        let axes = |sizes: &[usize]| list(sizes.iter().enumerate().map(|(at, size)| format!("\"axis{at}\"={size}")));
        let own = self.others.iter().enumerate().map(|(at, sharding)| {
            let mesh = match sharding {
                Sharding::Tiled { tiles, devices } => {
                    let sizes = axes(&own_sizes(tiles, devices));
                    if devices.is_sorted() {
                        format!("[{sizes}]")
                    } else {
                        format!("[{sizes}], device_ids={devices:?}")
                    }
                }
                single => format!("[], device_ids=[{}]", single.devices_needed() - 1),
            };
            format!("sdy.mesh @mesh{at} = <{mesh}>")
        });
        let shared = (!self.shared.is_empty()).then(|| format!("sdy.mesh @mesh = <[{}]>", axes(&self.shared)));
        shared.into_iter().chain(own).collect()
    }

    pub(super) fn spell(&self, sharding: &Sharding, rank: usize) -> String {
        let own = self.others.iter().position(|other| other == sharding);
        let axes = match (sharding, own) {
            (Sharding::OnDevice(_), _) => Vec::new(),
            (Sharding::Replicated, _) => vec![Vec::new(); rank],
            (Sharding::Tiled { tiles, .. }, Some(_)) => {
                let mut numbers = 0..;
                tiles.iter().map(|&count| numbers.by_ref().take(usize::from(count > 1)).collect()).collect()
            }
            (_, None) => axes_of(&self.shared, sharding).unwrap_or_default(),
        };
        let axes = axes.iter().map(|axes| format!("{{{}}}", list(axes.iter().map(|at| format!("\"axis{at}\"")))));
        format!("<@mesh{}, [{}]>", own.map_or(String::new(), |at| at.to_string()), list(axes))
    }
}

fn own_sizes(tiles: &[usize], devices: &[usize]) -> Vec<usize> {
    let copies = devices.len() / tiles.iter().product::<usize>();
    tiles.iter().copied().chain([copies]).filter(|&size| size > 1).collect()
}

/// The axes of a mesh that split each axis of a tensor, if its array of devices is a transpose of that mesh.
fn axes_of(mesh: &[usize], sharding: &Sharding) -> Option<Vec<Vec<usize>>> {
    let Sharding::Tiled { tiles, devices } = sharding else {
        return (*sharding == Sharding::Replicated).then(Vec::new);
    };
    // How far one step along an axis of the mesh moves in the array says where that axis has gone.
    let distance =
        |&axis: &usize| devices.iter().position(|&device| device == mesh[axis + 1..].iter().product::<usize>());
    let mut order: Vec<_> = (0..mesh.len()).collect();
    order.sort_by_key(|axis| std::cmp::Reverse(distance(axis)));
    let mut unused = Some(order.iter().copied()).filter(|_| transposed_iota(mesh, &order) == *devices)?;
    let split = |&count: &usize| {
        let (mut axes, mut parts) = (Vec::new(), 1);
        while parts < count {
            axes.push(unused.next()?);
            parts *= mesh[axes[axes.len() - 1]];
        }
        (parts == count).then_some(axes)
    };
    tiles.iter().map(split).collect()
}
