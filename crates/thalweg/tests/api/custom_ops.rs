use thalweg::custom::OpDefinition;
use thalweg::{Code, Error, Function, Model, Tape, Tensor, Value, Variable, ops};

/// `y = -OP(x + x)`.
fn between_two_ops(op: &str, attrs: &str) -> Result<Model, Error> {
    let folder = tempfile::tempdir().unwrap();
    let (path, float) = (folder.path().join("graph.pbtxt"), "value { type: DT_FLOAT }");
    let graph = format!(
        "node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' {float} }} }}
         node {{ name: 'twice' op: 'AddV2' input: ['x', 'x'] attr {{ key: 'T' {float} }} }}
         node {{ name: 'own' op: '{op}' input: 'twice' {attrs} }}
         node {{ name: 'y' op: 'Neg' input: 'own' attr {{ key: 'T' {float} }} }}"
    );
    std::fs::write(&path, graph).unwrap();
    Model::load_with(&path, &thalweg::Options::new().compile(thalweg::Compile::Always))
}

fn run_between_two_ops(op: &str, attrs: &str, x: &[f32]) -> Result<(Vec<f32>, usize), Error> {
    let model = between_two_ops(op, attrs)?;
    let fetched = model.session().run([("x", Tensor::new(&[x.len()], x.to_vec())?)], &["y"], &[])?;
    Ok((fetched[0].values()?.to_vec(), model.compilations()))
}

fn of_floats(name: &str) -> OpDefinition {
    OpDefinition::new(name).attr("count: int >= 1 = 2").input("x: float").output("y: float")
}

#[test]
fn a_composition_joins_the_plan_of_its_neighbours() {
    let registered = of_floats("Repeat")
        .register_composition(|node, x| Ok(vec![ops::concat_v2(vec![&x[0]; node.attr::<i64>("count")? as usize], 0)]));
    registered.unwrap();
    assert_eq!(run_between_two_ops("Repeat", "", &[1.0, 2.0]).unwrap(), (vec![-2.0, -4.0, -2.0, -4.0], 1));
    let thrice = run_between_two_ops("Repeat", "attr { key: 'count' value { i: 3 } }", &[1.0]);
    assert_eq!(thrice.unwrap().0, [-2.0; 3]);
}

#[test]
fn a_host_function_runs_between_two_plans_and_its_error_names_the_node() {
    let registered = of_floats("Smallest").register_host(|node, inputs| {
        let (mut values, count) = (inputs[0].values::<f32>()?.to_vec(), node.attr::<i64>("count")? as usize);
        values.sort_by(f32::total_cmp);
        let smallest = values.get(..count).ok_or_else(|| Error::new(Code::OutOfRange, "too few"))?;
        Ok(vec![Tensor::new(&[count], smallest.to_vec())?])
    });
    registered.unwrap();
    assert_eq!(run_between_two_ops("Smallest", "", &[3.0, 1.0, 2.0]).unwrap(), (vec![-2.0, -4.0], 2));
    let error = run_between_two_ops("Smallest", "", &[1.0]).unwrap_err();
    assert_eq!((error.code(), error.nodes().next()), (Code::OutOfRange, Some("own")));
}

#[test]
fn an_op_must_be_new_and_give_what_it_declares() {
    assert_eq!(of_floats("Relu").register_host(|_, inputs| Ok(inputs.into())).unwrap_err().code(), Code::AlreadyExists);
    of_floats("Mistyped").register_composition(|_, _| Ok(vec![Tensor::scalar(1).into()])).unwrap();
    let error = run_between_two_ops("Mistyped", "", &[1.0]).unwrap_err();
    assert_eq!(error.message(), "its composition gives outputs of [I32], not of [F32]");
}

#[test]
fn a_composition_serves_values_and_has_a_gradient() {
    of_floats("Cube").register_composition(|_, x| Ok(vec![&x[0] * ops::square(&x[0])])).unwrap();
    let with_slope = |x: &[Value]| {
        let tape = Tape::new();
        tape.watch(&x[0])?;
        let cube = ops::Op::new("Cube").input(&x[0]).call()?.remove(0);
        Ok([cube.clone()].into_iter().chain(tape.gradient(&cube, x)?.into_iter().flatten()).collect())
    };
    let two = Value::from(Tensor::scalar(2.0f32));
    for results in [with_slope(std::slice::from_ref(&two)), Function::new(with_slope).call([&two])] {
        let results: Vec<Value> = results.unwrap();
        assert_eq!(Vec::from_iter(results.iter().map(|it| it.tensor().unwrap())), [8.0f32, 12.0].map(Tensor::scalar));
    }

    let mut model = between_two_ops("Cube", "").unwrap();
    let [y, x] = ["y", "x"].map(|name| model.session().spec(name).unwrap());
    model.add_gradient("slope", None, &y, &[x]).unwrap();
    let slopes = model.call("slope", [("x", Tensor::scalar(1.0f32))]).unwrap();
    assert_eq!(slopes.get("x").unwrap(), &Tensor::scalar(-24.0f32));
}

#[test]
fn a_composition_has_no_state() {
    let scale = Variable::new("scale", Tensor::scalar(2.0f32));
    of_floats("Scale").register_composition(move |_, x| Ok(vec![&x[0] * &scale])).unwrap();
    assert_eq!(run_between_two_ops("Scale", "", &[1.0]).unwrap_err().code(), Code::Unimplemented);
}
