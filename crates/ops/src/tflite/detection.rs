//! The last step of an SSD detector: boxes from their anchors, less those that better ones overlap.

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("TFL_DETECTION_POSTPROCESS", detect)];

/// More than any detector gives, as the results are padded to their most.
const MAX_DETECTIONS: usize = 1 << 20;

/// Top, left, bottom, right.
type Corners = [f32; 4];

#[derive(Clone, Copy, Default)]
struct Detection {
    corners: Corners,
    class: usize,
    score: f32,
}

/// Both are a centre and a size. The scales divide the offsets.
fn decoded(offsets: &[f32], anchor: &[f32; 4], scales: [f32; 4]) -> Corners {
    let offset = |at: usize| f64::from(offsets[at]) / f64::from(scales[at]);
    let [y, x] = [0, 1].map(|at| (offset(at) * f64::from(anchor[at + 2]) + f64::from(anchor[at])) as f32);
    let [down, across] = [2, 3].map(|at| (0.5 * offset(at).exp() * f64::from(anchor[at])) as f32);
    [y - down, x - across, y + down, x + across]
}

fn overlap(a: &Corners, b: &Corners) -> f32 {
    let [own, other] = [a, b].map(|[top, left, bottom, right]| (bottom - top) * (right - left));
    let [high, wide] = [0, 1].map(|at| (a[at + 2].min(b[at + 2]) - a[at].max(b[at])).max(0.0));
    if own <= 0.0 || other <= 0.0 { 0.0 } else { high * wide / (own + other - high * wide) }
}

/// The positions of the scores that are at least `least`, from the highest down, with ties in order.
fn ranked(scores: &[f32], least: f32) -> Vec<usize> {
    let mut order: Vec<_> = (0..scores.len()).filter(|&at| scores[at] >= least).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

/// Its outputs are the boxes, their classes, their scores and their count.
fn detect(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [offsets, scores, anchors] = call.inputs()?;
    let number = |name| call.attr::<f32>(name).or_else(|_| call.attr::<i64>(name).map(|number| number as f32));
    let (classes, most, per_box): (usize, usize, usize) =
        (call.attr("num_classes")?, call.attr("max_detections")?, call.attr("max_classes_per_detection")?);
    let ([batch, count, width], [_, _, labels]) = (offsets.dims()?, scores.dims()?);
    let fits = batch == 1 && width >= 4 && scores.shape()[..2] == [1, count] && anchors.shape() == [count, 4];
    require!(
        fits,
        "the boxes {:?}, scores {:?} and anchors {:?} do not go together",
        offsets.shape(),
        scores.shape(),
        anchors.shape()
    );
    require!((1..=labels).contains(&classes), "there are scores for {labels} classes, not for {classes}");
    let len = most.saturating_mul(per_box);
    require!(per_box > 0 && len <= MAX_DETECTIONS, "it cannot give {most} detections of {per_box} classes each");

    let scales = [number("y_scale")?, number("x_scale")?, number("h_scale")?, number("w_scale")?];
    let pairs = offsets.values::<f32>()?.chunks(width).zip(anchors.values::<f32>()?.as_chunks().0);
    let boxes: Vec<_> = pairs.map(|(offsets, anchor)| decoded(offsets, anchor, scales)).collect();
    // The first label may be the background's.
    let scores: Vec<_> = scores.values::<f32>()?.chunks(labels).map(|row| &row[labels - classes..]).collect();
    let (least, most_overlap) = (number("nms_score_threshold")?, number("nms_iou_threshold")?);
    let survivors = |scores: Vec<f32>, most: usize| {
        let mut kept = Vec::<usize>::new();
        for at in ranked(&scores, least) {
            if kept.len() < most && kept.iter().all(|&better| overlap(&boxes[better], &boxes[at]) <= most_overlap) {
                kept.push(at);
            }
        }
        kept
    };
    let detection = |at: usize, class: usize| Detection { corners: boxes[at], class, score: scores[at][class] };

    let mut found = Vec::new();
    let is_by_class =
        call.attr("use_regular_nms").unwrap_or_else(|_| number("use_regular_nms").is_ok_and(|flag| flag != 0.0));
    let count = if is_by_class {
        let per_class = call.optional_attr("detections_per_class")?.unwrap_or(100).min(most);
        for class in 0..classes {
            let kept = survivors(scores.iter().map(|row| row[class]).collect(), per_class);
            found.extend(kept.into_iter().map(|at| detection(at, class)));
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            found.truncate(most);
        }
        found.len()
    } else {
        let kept = survivors(scores.iter().map(|row| row.iter().copied().fold(f32::MIN, f32::max)).collect(), most);
        for (place, &at) in kept.iter().enumerate() {
            found.extend(
                ranked(scores[at], f32::NEG_INFINITY).into_iter().take(per_box).map(|class| detection(at, class)),
            );
            found.resize((place + 1) * per_box, Detection::default());
        }
        kept.len()
    };
    found.resize(len, Detection::default());
    Ok(vec![
        Tensor::new(&[1, len, 4], found.iter().flat_map(|it| it.corners).collect())?,
        Tensor::new(&[1, len], found.iter().map(|it| it.class as f32).collect())?,
        Tensor::new(&[1, len], found.iter().map(|it| it.score).collect())?,
        Tensor::vector(vec![count as f32]),
    ])
}
