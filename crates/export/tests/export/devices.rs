//! What annotations become. The suite `stablehlo` runs such text in XLA.

use buffa::Message;
use thalweg_export::{Cut, Devices, stablehlo};
use thalweg_formats::proto::OpSharding;
use thalweg_tensor::{Result, Tensor};

use crate::sketch::{Sketch, noise};

fn text(tiles: &[i64], order: &[i64], has_copies: bool, partitions: Option<usize>) -> Result<String> {
    let (tile_assignment_dimensions, tile_assignment_devices) = (tiles.into(), order.into());
    let sharding = OpSharding {
        r#type: 3,
        tile_assignment_dimensions,
        tile_assignment_devices,
        replicate_on_last_tile_dim: has_copies,
        ..OpSharding::default()
    };
    let mut sketch = Sketch::default();
    let x = sketch.input(noise(&[12, 12]));
    let y = sketch.with("XlaSharding", &[x], |draft| draft.attr("sharding", sharding.encode_to_bytes()));
    let (cut, mut text) =
        (Cut { devices: Some(Devices { partitions, ..Devices::default() }), ..sketch.cut(&[y]) }, Vec::new());
    stablehlo::write(&sketch.lower(&cut)?, &mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

#[test]
fn an_array_of_devices_becomes_axes_of_a_mesh() {
    for (tiles, order, has_copies, mesh, axes) in [
        (&[4, 1][..], &[0, 1, 2, 3][..], false, r#"["axis0"=4]"#, r#"[{"axis0"}, {}]"#),
        (&[2, 2], &[0, 2, 1, 3], false, r#"["axis0"=2, "axis1"=2]"#, r#"[{"axis1"}, {"axis0"}]"#),
        (&[1, 3, 2], &[0, 1, 2, 3, 4, 5], true, r#"["axis0"=3, "axis1"=2]"#, r#"[{}, {"axis0"}]"#),
        (&[1, 4], &[3, 1, 0, 2], false, r#"["axis0"=4], device_ids=[3, 1, 0, 2]"#, r#"[{}, {"axis0"}]"#),
    ] {
        let text = text(tiles, order, has_copies, None).unwrap();
        assert!(text.contains(&format!("= <{mesh}>")) && text.matches(axes).count() == 3, "{text}");
    }
}

#[test]
fn a_sharding_that_does_not_fit_is_refused_with_the_numbers() {
    for (tiles, order, partitions, message) in [
        (
            &[4, 1][..],
            &[0, 1, 2, 3][..],
            Some(2),
            "the sharding puts [4, 1] tiles on 4 devices, and there are 2 partitions",
        ),
        (&[2], &[0, 1], None, "the sharding tiles 1 axes as [2], and the tensor has rank 2"),
        (&[2, 1], &[1, 1], None, "[2, 1] tiles need each of 2 devices once, not [1, 1]"),
    ] {
        let refusal = text(tiles, order, false, partitions).unwrap_err();
        assert_eq!((refusal.message(), refusal.nodes().count()), (message, 1));
    }
}

#[test]
fn replicas_share_one_argument_and_one_result() {
    let mut sketch = Sketch::default();
    let (inputs, groups) = ([(); 2].map(|()| sketch.input(noise(&[3]))), Tensor::new(&[1, 2], vec![0, 1]).unwrap());
    let (own, groups) = (sketch.with("TPUReplicatedInput", &[], |draft| draft.inputs(inputs)), sketch.constant(groups));
    let sum = sketch.op("CrossReplicaSum", &[own, groups]);
    let outputs = sketch.with("TPUReplicatedOutput", &[sum], |draft| draft.attr("num_replicas", 2)).node;
    let cut = sketch.cut(&[outputs.output(0), outputs.output(1)]);
    assert!(sketch.lower(&cut).err().unwrap().message().contains("2 replicas"));
    let program = sketch.lower(&Cut { devices: Some(Devices::default()), ..cut }).unwrap();
    assert_eq!([program.inputs.len(), program.outputs.len(), program.replicas, program.body.steps.len()], [1, 1, 2, 1]);
}
