"""`voxveil audit`."""

from typing import Annotated

from typer import Option, Typer

from voxveil.cli import lab_options as lab
from voxveil.cli.options import Json, Model, Models
from voxveil.cli.output import progress_bars, show, table

commands = Typer()


@commands.command()
def audit(
    scheme: Annotated[str, Option(help="The scheme to audit.")] = "zk-cosine",
    audio: lab.Audio = None,
    embeddings: lab.Embeddings = None,
    model: Model = None,
    speakers: Annotated[int, Option(help="The most speakers to use.")] = 40,
    threshold: lab.Threshold = None,
    report: lab.Report = None,
    utt2spk: lab.Utt2Spk = None,
    cache: lab.Cache = None,
    workers: lab.Workers = None,
    models: Models = None,
    as_json: Json = False,
) -> None:
    """Measure what a scheme gives away, on credentials made for the purpose."""
    from voxveil.lab.leaks.audit import CAVEAT, Auditor
    from voxveil.lab.registry import lab_scheme
    from voxveil.lab.report.outputs import check_outputs
    from voxveil.lab.report.tables import audit_table
    from voxveil.lab.study import StudyInputs

    if report:
        from voxveil.lab.report.page import write_audit_report
    chosen, catalogue = lab_scheme(scheme), lab.open_catalogue(audio, embeddings, utt2spk)
    check_outputs([report], inputs=[*catalogue.sources, model])
    named, notes = [model] if model else [], list[str]()
    with progress_bars() as progress:
        inputs = StudyInputs(catalogue, named, models, cache, workers, progress, lab.calibrated)
        acquire = inputs.acquirer_for(chosen)
        threshold = inputs.threshold(acquire.model.card, threshold, notes)
        auditor = Auditor.prepare(catalogue, acquire, speakers=speakers, threshold=threshold)
        result = auditor.audit(chosen)
    heading = f"{chosen.name} with {result.model}, on {result.speakers} speakers. {chosen.summary}"
    attacks = "\n".join(f"{check.name}: {check.attack}" for check in result.checks)
    text = "\n\n".join([heading, table(*audit_table(result)), attacks, CAVEAT])
    if report:
        with lab.shown_if_unsaved(text):
            write_audit_report(catalogue.title, result, report)
    show(result.summary(), text, as_json=as_json)
    lab.remark_on(result.failures, notes)
