//! A user of the `thalweg` crate, who must never have to change a line. See docs/testing.md.

use std::time::Duration;

use thalweg::custom::OpDefinition;
use thalweg::{
    Code, Compile, DType, Description, Error, Export, Function, Model, Node, Optimizer, Options, Outputs, Precision,
    Result, Session, Signature, Tape, Tensor, TensorSpec, Value, Variable, cond, custom_gradient, numpy, ops,
    while_loop,
};

const SPIRALS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/spirals");

fn points() -> Tensor {
    Tensor::new(&[2, 2], [0.0f32, 0.5, 0.0, -0.5]).unwrap()
}

fn float(value: &Value) -> Result<f32> {
    Ok(value.tensor()?.values::<f32>()?[0])
}

#[test]
fn shares_its_types_between_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    shared::<(Model, Session, Description, Signature, TensorSpec, Options, Outputs, Tensor, Error)>();
    shared::<(Value, Variable, Function<'static>, Optimizer)>();
}

#[test]
fn describes_a_model() -> Result<()> {
    let description = Description::read(SPIRALS, &Options::new())?;
    assert_eq!((description.format(), description.tags()), ("SavedModel", &["serve".to_string()][..]));
    assert_eq!((description.tag_sets().len(), description.signatures().len()), (1, 1));
    assert!(description.node_count() > 0 && description.function_count() > 0);
    assert!(description.op_counts().any(|(op, _)| op == "MatMul"));
    let signature: &Signature = description.signature(Some("serving_default"))?;
    assert_eq!((signature.key(), signature.is_guessed()), ("serving_default", false));
    assert_eq!(description.missing_ops_for(signature).chain(description.missing_ops()).count(), 0);
    assert_eq!(Vec::from_iter(signature.outputs().iter().map(TensorSpec::key)), ["arm", "probabilities"]);
    let input = &signature.inputs()[0];
    assert_eq!((input.tensor_name(), input.dtype()), ("serving_default_points:0", DType::F32));
    assert_eq!((input.shape(), input.is_optional(), input.default_value()), (Some(&[None, Some(2)][..]), false, None));
    input.check(&points())?;
    let Node { name, op, function, inputs, attrs, .. } = description.find("op=MatMul,name=MatMul")?.remove(0);
    assert_eq!(
        (&*name, &*op, function.is_some(), inputs.len(), &*attrs["T"]),
        ("MatMul", "MatMul", true, 2, "float32")
    );
    Ok(())
}

#[test]
fn runs_a_model() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let options = Options::new().threads(1).tags(["serve"]).precision(Precision::F32).compile(Compile::Always);
    let options = options.checkpoint(format!("{SPIRALS}/variables/variables")).allow_read(&folder).allow_write(&folder);
    let options = options.deadline(Duration::from_secs(600)).memory_cap(1 << 30).cancel_when(|| false);
    let model = Model::load_with(SPIRALS, &options)?;
    let outputs: Outputs = model.call("serving_default", [("points", points())])?;
    assert_eq!(outputs.get("arm")?.values::<i64>()?, [0, 1]);
    assert!(model.threads() == 1 && model.compilations() > 0 && !model.find("op=MatMul")?.is_empty());

    let (session, arm) = (model.session(), model.signature(None)?.output("arm")?.tensor_name());
    assert_eq!(session.spec(arm)?.dtype(), DType::I64);
    assert_eq!(&session.run([("serving_default_points", points())], &[arm], &[])?[0], outputs.get("arm")?);

    numpy::write_npz(folder.path().join("out.npz"), outputs.iter())?;
    assert_eq!(numpy::read_npz(folder.path().join("out.npz"))?[0], ("arm".into(), outputs.get("arm")?.clone()));
    let error = numpy::read_npy(folder.path().join("absent.npy")).unwrap_err();
    assert_eq!((error.code(), error.code().name(), error.code() as i32), (Code::NotFound, "NOT_FOUND", 5));
    assert!(error.to_string().contains(error.message()) && error.nodes().count() == 0);

    Export::new(&model)
        .signature("serving_default")
        .shape("points", &[1, 2])
        .output("arm")
        .variables(false)
        .target("native")
        .cc("cc")
        .compile(&folder, "net")?;
    assert!(folder.path().join("libnet.a").exists());
    Ok(())
}

#[test]
fn makes_tensors() -> Result<()> {
    let zeros = Tensor::zeros(DType::U8, &[2, 1])?;
    assert_eq!((zeros.dtype().name(), zeros.shape(), zeros.len(), zeros.is_empty()), ("uint8", &[2, 1][..], 2, false));
    assert_eq!(Tensor::from_bytes(DType::U8, &[2, 1], zeros.bytes())?, zeros);
    assert!(Tensor::from_strings(&[1], ["river"])?.strings()?.eq([b"river"]));
    assert_eq!((DType::from_code(1), DType::F32.code(), DType::F32.width()), (Some(DType::F32), 1, 4));
    Ok(())
}

#[test]
fn computes_and_differentiates() -> Result<()> {
    let (x, tape) = (Value::from(Tensor::scalar(3.0f32)), Tape::new());
    tape.watch(&x)?;
    let rounded = custom_gradient(std::slice::from_ref(&x), &[ops::round(&x)], |seeds| Ok(seeds.to_vec()))?;
    let y = ops::square(&rounded[0]) * 2 - &x / 2 + 1;
    tape.stop();
    assert_eq!((y.dtype()?, y.shape()?, float(&y)?), (DType::F32, vec![], 17.5));
    assert_eq!(float(tape.gradient(&y, [&x])?[0].as_ref().unwrap())?, 11.5);

    let grown = Function::new(|x| {
        let large = while_loop(x, |x| Ok(ops::less(&x[0], 10)), |x| Ok(vec![&x[0] * 2]))?;
        cond(ops::greater(&large[0], 11), || Ok(vec![-&large[0]]), || Ok(large.clone()))
    });
    assert_eq!(float(&grown.call([&x])?[0])?, -12.0);
    assert_eq!(ops::MatMul::new().transpose_b(true).call(points(), points()).shape()?, [2, 2]);
    assert_eq!(float(&ops::Op::new("LeakyRelu").input(-&x).attr("alpha", 0.5f32).call()?[0])?, -1.5);
    Ok(())
}

#[test]
fn trains_and_saves() -> Result<()> {
    let (scale, folder) = (Variable::new("scale", Tensor::scalar(2.0f32)), tempfile::tempdir()?);
    let model = Model::trace(&[("x", DType::F32, &[])], |x| Ok([("y", &x[0] * &scale)]))?;
    let optimizer = Optimizer::sgd(0.25, 0.0);
    let loss = optimizer.minimize(model.variables(), || Ok(model.apply(None, [("x", 4.0)])?.get("y")?.clone()))?;
    assert_eq!(float(&loss)?, 8.0);
    optimizer.learning_rate().assign(1)?;
    optimizer.apply([(Some(scale.read()), &scale)])?;
    scale.assign_add(5)?;
    assert_eq!(float(&Optimizer::adam(0.0).minimize([&scale], || Ok(ops::square(&scale)))?)?, 25.0);
    model.save(&folder)?;

    let loaded = Model::load(&folder)?;
    let variable = loaded.variable("scale")?;
    assert_eq!((variable.name(), variable.dtype(), variable.tensor()?), ("scale", DType::F32, Tensor::scalar(5.0f32)));
    assert_eq!(loaded.run([("x", Tensor::scalar(2.0f32))])?.get("y")?.values::<f32>()?, [10.0]);
    Ok(())
}

#[test]
fn adds_ops() -> Result<()> {
    let definition = |name| OpDefinition::new(name).attr("by: float = 2").input("x: float").output("y: float");
    definition("PromisedScale")
        .register_composition(|node, x| Ok(vec![&x[0] * Tensor::scalar(node.attr::<f32>("by")?)]))?;
    definition("PromisedFailure").stateful().register_host(|_, _| Err(Error::new(Code::Aborted, "as promised")))?;
    let call = |name| ops::Op::new(name).input(4.0).call();
    assert_eq!(float(&call("PromisedScale")?[0])?, 8.0);
    assert_eq!(call("PromisedFailure").unwrap_err().code(), Code::Aborted);
    Ok(())
}
