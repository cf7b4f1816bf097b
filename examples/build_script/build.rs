fn main() -> thalweg::Result<()> {
    println!("cargo::rerun-if-changed=../spirals");
    let model = thalweg::Model::load("../spirals")?;
    thalweg::Export::new(&model).shape("points", &[2, 2]).output("arm").build("spirals")
}
