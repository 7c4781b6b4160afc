//! Measures `simulate` beside its baselines, and prints Markdown tables. `scripts/bench` runs it.

mod heap;
mod live;
mod measure;
mod model;
mod soak;
mod survey;

use anyhow::Result;

/// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Section = (&'static str, fn() -> Result<()>);

fn main() -> Result<()> {
    let sections: [Section; 5] = [
        ("model", model::run),
        ("harness", live::harness),
        ("system", live::system),
        ("survey", survey::run),
        ("soak", soak::run),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if wanted == [heap::ALONE] {
        return heap::check();
    }
    for word in &wanted {
        let names = sections.map(|section| section.0);
        anyhow::ensure!(names.contains(&word.as_str()), ordersim::names::unknown("section", word, &names));
    }
    for (name, section) in sections {
        if (wanted.is_empty() && name != "soak") || wanted.iter().any(|word| word == name) {
            println!("\n## {name}\n");
            section()?;
        }
    }
    Ok(())
}
