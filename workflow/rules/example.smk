if PLAN.is_example:

    rule make_example:
        output:
            reference=PLAN.reference,
            annotation=PLAN.annotation,
            fq1=PLAN.samples["example"].lanes[0].fq1,
            fq2=PLAN.samples["example"].lanes[0].fq2,
        log:
            LOGS / "make_example.log",
        localrule: True
        conda:
            ENVIRONMENT
        script:
            "../scripts/make_example.py"
