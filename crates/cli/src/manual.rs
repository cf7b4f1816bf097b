//! The program's help, in the forms that shells and `man` read.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

use crate::Cli;

pub(crate) fn write_completions(shell: Shell, out: &mut impl Write) -> io::Result<()> {
    let mut program = Cli::command().bin_name("thalweg");
    program.build();
    shell.try_generate(&program, out)
}

/// One page, with a section for each command.
pub(crate) fn write_page(out: &mut impl Write) -> io::Result<()> {
    let program = Cli::command().disable_help_subcommand(true);
    let page = Man::new(program.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    for command in program.get_subcommands() {
        let (name, mut section) = (command.get_name(), Vec::new());
        writeln!(out, ".SH \"THALWEG {}\"\n{}.", name.to_uppercase(), command.get_about().unwrap_or_default())?;
        let page = Man::new(command.clone().bin_name(format!("thalweg {name}")));
        page.render_synopsis_section(&mut section)?;
        page.render_options_section(&mut section)?;
        out.write_all(String::from_utf8_lossy(&section).replace("\n.SH ", "\n.SS ").as_bytes())?;
    }
    page.render_extra_section(out)
}
