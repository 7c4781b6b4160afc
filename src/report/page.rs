//! What the HTML, Markdown and JUnit templates are filled with.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::findings::{self, Finding};
use super::matrix::Matrix;
use super::plots::Plot;
use super::story::Story;
use super::{basis, ranking, table, untested};
use crate::names::printable;
use crate::result::{Check, Run, Verdict};

const MOST_STORIES: usize = 40;

#[derive(Serialize)]
pub struct Page<'a> {
    word: &'static str,
    reason: String,
    basis: Vec<String>,
    rankings: Vec<ranking::Ranking>,
    not_tested: Vec<String>,
    table: table::Table,
    matrix: Option<Matrix>,
    findings: Vec<Finding>,
    plots: &'a [Plot],
    stories: Vec<Story>,
    commands: Vec<String>,
    version: String,
    servers: &'a BTreeMap<String, String>,
    scenario: String,
    suites: Vec<Suite>,
}

/// One row, as a JUnit suite.
#[derive(Serialize)]
struct Suite {
    name: String,
    seconds: f64,
    cases: Vec<Case>,
    /// Where its settings differ from the scenario's.
    own_settings: Vec<String>,
}

#[derive(Serialize)]
struct Case {
    name: String,
    verdict: Verdict,
    observed: String,
}

impl<'a> Page<'a> {
    pub fn new(run: &'a Run, plots: &'a [Plot]) -> Result<Self> {
        let (word, reason) = basis::headline(run);
        Ok(Self {
            word,
            reason,
            basis: basis::lines(run).into_iter().chain(basis::notes(run)).collect(),
            rankings: ranking::rankings(run),
            not_tested: untested::of(run),
            table: table::comparison(run),
            matrix: Matrix::of(run),
            findings: findings::of(run),
            plots,
            stories: stories(run),
            commands: run.command.lines().map(printable).collect(),
            version: printable(&run.version),
            servers: &run.servers,
            scenario: toml::to_string(&run.scenario)?,
            suites: suites(run),
        })
    }

    /// HTML and XML templates escape by their file's extension; Markdown has the filter `text`.
    pub fn render(&self, template: &str) -> Result<String> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.add_filter("text", markdown_text);
        templates.add_template("report.html", include_str!("templates/report.html"))?;
        templates.add_template("summary.md", include_str!("templates/summary.md"))?;
        templates.add_template("junit.xml", include_str!("templates/junit.xml"))?;
        Ok(templates.get_template(template)?.render(minijinja::value::Serde(self))? + "\n")
    }
}

/// The first witness of each violation in each row.
fn stories(run: &Run) -> Vec<Story> {
    let of_rows = run.rows_run().flat_map(|row| {
        let firsts = row.witnesses.chunk_by(|a, b| a.violation == b.violation).map(|same| &same[0]);
        let mut told = BTreeSet::new();
        firsts
            .filter(move |witness| told.insert(witness.order))
            .filter_map(move |witness| Some(Story::new(row, witness.history.as_ref()?)))
    });
    of_rows.take(MOST_STORIES).collect()
}

fn suites(run: &Run) -> Vec<Suite> {
    let case = |name: &str, verdict, observed: &str| Case {
        name: printable(name),
        verdict,
        observed: printable(observed),
    };
    let suite =
        |name: &str, cases| Suite { name: printable(name), seconds: 0.0, cases, own_settings: Vec::new() };
    let mut suites = Vec::new();
    for row in &run.results {
        let checks =
            row.checks.iter().map(|Check { rule, verdict, observed, .. }| case(rule, *verdict, observed));
        let skipped = row.skipped.iter().map(|reason| case("the row runs", Verdict::Skipped, reason));
        let own = run
            .scenario
            .differences(&row.settings)
            .into_iter()
            .filter(|own| own.after != "unset" && own.key != "strategies");
        suites.push(Suite {
            seconds: row.figures.cost.wall_s,
            own_settings: own.map(|own| format!("{} = {}", own.key, own.after)).collect(),
            ..suite(&row.label, checks.chain(skipped).collect())
        });
    }
    for label in run.missing_rows() {
        suites.push(suite(label, vec![case("the baseline's row runs", Verdict::Fail, "it did not run")]));
    }
    // CI would show skipped rows alone as a success.
    if run.interrupted || run.rows_run().next().is_none() {
        suites.push(suite(
            "simulate",
            vec![case("the run is whole", Verdict::Inconclusive, &basis::headline(run).1)],
        ));
    }
    suites
}

/// Text that no Markdown reader takes for markup, nor a forge for a mention, issue or link.
fn markdown_text(text: &str) -> String {
    const BREAK: &str = "&#8203;";
    let letters: Vec<char> = printable(text).chars().collect();
    let inside_word = |index: usize| {
        index > 0
            && letters[index - 1].is_alphanumeric()
            && letters.get(index + 1).is_some_and(|next| next.is_alphanumeric())
    };
    let escaped = letters.iter().enumerate().map(|(index, &letter)| match letter {
        '_' if inside_word(index) => "_".into(),
        '@' | '#' => format!("&#{};{BREAK}", letter as u32),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' | '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => format!("&#{};", letter as u32),
        _ => letter.to_string(),
    });
    escaped
        .collect::<String>()
        .replace("://", &format!(":{BREAK}//"))
        .replace("www.", &format!("www{BREAK}."))
}
