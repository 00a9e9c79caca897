include: "workflow/Snakefile"


# Snakemake takes no default target from an included file.
rule results:
    input:
        rules.all.input,
