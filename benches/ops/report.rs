//! The table and its summary.

use std::collections::BTreeMap;

use burn::tensor::Device;
use serde::Serialize;

/// A copy shorter than this measures the call, not the memory.
const SHORTEST_COPY_US: f64 = 10.0;

#[derive(Default, Serialize)]
pub struct Row {
    id: String,
    pass: &'static str,
    pub ours_us: Option<f64>,
    pub stock_us: Option<f64>,
    pub copy_us: Option<f64>,
    /// What the forward pass reads and writes.
    pub bytes: usize,
    /// On a GPU, the most runs between two syncs.
    pub queued: usize,
    /// The peak allocation over the output's size: with the input shared, and with it given up.
    pub peak: Option<f64>,
    pub peak_in_place: Option<f64>,
}

pub fn cell(value: Option<f64>, decimals: usize, unit: &str) -> String {
    value.map_or("-".into(), |value| format!("{value:.decimals$}{unit}"))
}

pub fn line([id, pass, rest @ ..]: [&str; 9]) {
    println!("{id:<32} {pass:<17}{}", rest.map(|cell| format!("{cell:>11}")).concat());
}

pub fn header(device: &Device) {
    println!("{device:?}, {} threads", rayon::current_num_threads());
    #[cfg(feature = "cube")]
    if let Some(identity) = device.identity() {
        println!("{identity:?}");
    }
}

pub fn titles() {
    line([
        "workload", "pass", "ours us", "stock us", "copy us", "of copy", "vs stock", "peak",
        "in place",
    ]);
}

impl Row {
    pub fn new(id: &str, backward: bool) -> Self {
        Self {
            id: id.into(),
            pass: if backward { "forward+backward" } else { "forward" },
            ..Self::default()
        }
    }

    fn of_copy(&self) -> Option<f64> {
        Some(100.0 * self.copy_us.filter(|&copy| copy >= SHORTEST_COPY_US)? / self.ours_us?)
    }

    fn against_stock(&self) -> Option<f64> {
        Some(self.stock_us? / self.ours_us?)
    }

    pub fn print(&self) {
        let [ours, stock, copy] =
            [self.ours_us, self.stock_us, self.copy_us].map(|time| cell(time, 2, ""));
        let [peak, in_place] = [self.peak, self.peak_in_place].map(|peak| cell(peak, 4, "x"));
        let (of_copy, against_stock) =
            (cell(self.of_copy(), 0, "%"), cell(self.against_stock(), 2, "x"));
        line([
            &self.id,
            self.pass,
            &ours,
            &stock,
            &copy,
            &of_copy,
            &against_stock,
            &peak,
            &in_place,
        ]);
    }
}

/// Prints the geometric mean, the tenth percentile and the worst case: of all rows, or of each
/// family of ids.
pub fn summary(rows: &[Row], by_family: bool) {
    let mut families = BTreeMap::<&str, Vec<&Row>>::new();
    for row in rows {
        let family = row.id.split('/').next().filter(|_| by_family).unwrap_or("all");
        families.entry(family).or_default().push(row);
    }
    println!();
    for (family, rows) in families {
        let ratios = |ratio: &dyn Fn(&Row) -> Option<f64>| {
            let named = |row: &&Row| Some((ratio(row)?, format!("{} {}", row.id, row.pass)));
            rows.iter().filter_map(named).collect()
        };
        let of_copy = ratios(&|row| row.of_copy().map(|share| share.min(100.0)));
        describe(&format!("{family} against a copy"), "%", of_copy);
        describe(&format!("{family} against stock"), "x", ratios(&Row::against_stock));
    }
}

/// Prints one line about these ratios, each of which comes with the name of its row.
pub fn describe(what: &str, unit: &str, mut ratios: Vec<(f64, String)>) {
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean =
        (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    if let Some((worst, row)) = ratios.first() {
        let tenth = ratios[(ratios.len() - 1) / 10].0;
        println!(
            "{what}: mean {mean:.2}{unit}, tenth percentile {tenth:.2}{unit}, \
             worst {worst:.2}{unit} ({row})"
        );
    }
}
