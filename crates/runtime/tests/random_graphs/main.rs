//! Seeded random graphs with control flow, each at several sizes: compiled with every pass, with one pass off and on
//! several threads, against evaluation. `THALWEG_GRAPHS` says how many, and `THALWEG_FIRST_GRAPH` from which seed.

mod control;
mod generate;
mod scope;

use std::num::NonZero;

use thalweg_formats::message::parse;
use thalweg_graph::Request;
use thalweg_runtime::{Compile, Options, Passes, Session, SharedGraph};
use thalweg_tensor::Tensor;

#[test]
fn compiled_graphs_agree_with_evaluation() {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("THALWEG_FIRST_GRAPH", 0), setting("THALWEG_GRAPHS", 160));
    let plans: usize = (first..first + count).map(check).sum();
    assert!(plans as u64 >= count, "only {plans} plans were compiled");
}

/// Gives how many plans the graph took.
fn check(seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let channels = [1, 3, 16, 32][random.usize(..4)];
    let (text, fetches) = generate::graph(random.fork(), channels);
    let graph = SharedGraph::default();
    graph.write().import(parse(&text).unwrap()).unwrap();
    let port = |name: &str| graph.read().port(name).unwrap();
    let request = Request {
        feeds: vec![port("n0"), port("n1")],
        fetches: fetches.iter().map(|name| port(name)).collect(),
        targets: Vec::new(),
    };

    let one_off = Passes::all_but_one();
    let setups = [
        (Compile::Never, 1, Passes::ALL),
        (Compile::Always, 1, Passes::ALL),
        (Compile::Always, 3, Passes::ALL),
        (Compile::Always, 1, one_off[seed as usize % one_off.len()]),
    ];
    let sessions = setups.map(|(compile, threads, passes)| {
        let options = Options { compile: Some(compile), threads: NonZero::new(threads), passes, ..Options::default() };
        Session::new(graph.clone(), &options).unwrap()
    });
    for round in 0..3 {
        // Only large images are worth Winograd and bands, and the first sizes steer those choices.
        let sizes = if round == 0 && random.usize(..6) == 0 { 40..70 } else { 1..14 };
        let shape = [random.usize(1..4), random.usize(sizes.clone()), random.usize(sizes), channels];
        let image =
            Tensor::new(&shape, (0..shape.iter().product()).map(|_| random.f32() * 2.0 - 1.0).collect()).unwrap();
        let (feeds, case) = ([image, Tensor::scalar(random.i32(0..4))], format!("seed {seed} at {shape:?}"));
        let [expected, alone, shared, fewer_passes] = sessions.each_ref().map(|session| {
            session.run(&request, feeds.iter().cloned()).unwrap_or_else(|error| panic!("{case}: {error}\n{text}"))
        });
        assert!(alone == shared, "{case} depends on the threads:\n{text}");
        for (got, want) in alone.iter().chain(&fewer_passes).zip(expected.iter().cycle()) {
            assert_eq!(got.shape(), want.shape(), "{case}:\n{text}");
            let [got, want] = [got, want].map(|tensor| tensor.values::<f32>().unwrap());
            let allowed = 2e-4 * want.iter().fold(1f32, |largest, value| largest.max(value.abs()));
            let wrong = got.iter().zip(want).find(|(got, want)| (*got - *want).abs().total_cmp(&allowed).is_gt());
            assert_eq!(wrong, None, "{case}:\n{text}");
        }
    }
    sessions[1].compilations()
}
