"""One `decode` or `check` command from start to end."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice, repeat, tee
from pathlib import Path

from hlgen_jax import checking
from hlgen_jax.core.console import show_progress
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.files import hash_json
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.records.inputs import list_all_input_files, list_input_files, read_articles
from hlgen_jax.data.records.store import MANIFEST, is_records
from hlgen_jax.decoding.distribution import distribute_over_hosts
from hlgen_jax.decoding.generator import HeadlineGenerator, assign_ids
from hlgen_jax.decoding.overrides import load_generator
from hlgen_jax.reports.backfill import can_resume, hash_content, open_journal
from hlgen_jax.reports.headlines import (
    Record,
    WriteRecord,
    build_record,
    check_format,
    list_run_files,
    open_output,
)
from hlgen_jax.reports.outputs import check_not_an_input
from hlgen_jax.runtime import hosts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DecodeJob:
    """The command's arguments. `overrides` are the decode options, as `decode.KEY=VALUE`."""

    model: str
    source: Path
    output: Path | None
    split: str
    reader_options: ReaderOptions
    overrides: Sequence[str]
    restart: bool
    with_text: bool = False
    # Whether to check the articles' own headlines instead of generating any.
    is_check: bool = False


def _generate_records(
    job: DecodeJob, generator: HeadlineGenerator, articles: Iterator[Article]
) -> Iterator[Record]:
    articles, originals = tee(articles) if job.with_text else (articles, repeat(None))
    stream = generator.stream_checks if job.is_check else generator.stream
    return map(build_record, distribute_over_hosts(stream, articles), originals)


def _compute_identity(
    job: DecodeJob, generator: HeadlineGenerator, inputs: list[Path]
) -> dict[str, str]:
    """Return the hashes that must be equal for `job` to resume an unfinished one."""
    checker_files = [path for path in Path(checking.__file__).parent.iterdir() if path.is_file()]
    return {
        "support checker": hash_content(checker_files),
        "command": "check" if job.is_check else "decode",
        "input": hash_json([hash_content(inputs), job.split, asdict(job.reader_options)]),
        "model": hash_json([generator.backend.identity, asdict(generator.config.text)]),
        "set of options": hash_json([generator.config.decode.get_output_options(), job.with_text]),
        "version of hlgen_jax": version("hlgen-jax"),
    }


def _log_counts(job: DecodeJob, counts: Counter[str]) -> None:
    total, failed = counts["articles"], counts["error"]
    verb = "Checked" if job.is_check else "Wrote"
    log.info("%s %d headlines for %d articles; %d failed.", verb, total - failed, total, failed)
    if counts["warnings"]:
        log.warning("%d of the records carry warnings.", counts["warnings"])


def run_job(job: DecodeJob) -> Counter[str]:
    """Run `job`, and count the `articles`, and those with an `error` and with `warnings`."""
    hosts.join_cluster()
    uses_pipe = job.source == Path("-") or job.output in (None, Path("-"))
    if hosts.process_info.count > 1 and uses_pipe:
        raise UserError("Several processes share no pipe: give files as --input and --output.")
    counts, journal, is_primary = Counter[str](), None, hosts.process_info.is_primary

    def count_record(record: Record) -> None:
        counts.update(["articles", *record.keys() & {"error", "warnings"}])

    with ExitStack() as stack:
        with hosts.synchronize_errors():
            source, output = resolve_path(job.source), job.output and resolve_path(job.output)
            files = list_input_files(source)
            inputs = list_all_input_files(source, files)
            protected = [*inputs, *list_run_files(resolve_path(job.model))]
            if is_primary and output:
                check_format(output)
                check_not_an_input(output, protected)
            generator = load_generator(job.model, job.overrides)
            config = generator.config
            candidate_count = 1 if job.is_check else config.decode.candidates
            open_writer = partial(open_output, output, protected, candidate_count, job.with_text)
            if is_primary and output and can_resume(output, inputs):
                # A manifest has the fingerprint of its records' inputs.
                hashed_files = [source / MANIFEST] if is_records(source) else inputs
                identity = _compute_identity(job, generator, hashed_files)
                journal = stack.enter_context(open_journal(output, identity, job.restart))
                write_record: WriteRecord = journal.append_record
            elif is_primary:
                write_record = stack.enter_context(open_writer())
            articles = read_articles(source, files, job.split, config.text, job.reader_options)
        hosts.check_same_on_all_hosts(
            generator.backend.identity,
            "The processes loaded different checkpoints: run them again.",
        )
        for record in journal.read_records() if journal else ():
            count_record(record)
        done_count = hosts.broadcast_from_primary_host(counts["articles"])
        remaining_articles = islice(assign_ids(articles), done_count, None)
        with show_progress("Checking" if job.is_check else "Decoding", None, done_count) as advance:
            for record in _generate_records(job, generator, remaining_articles):
                if is_primary:
                    write_record(record)
                count_record(record)
                advance(1)
        with hosts.synchronize_errors():
            if journal:
                with open_writer() as write_record:
                    for record in journal.read_records():
                        write_record(record)
            stack.close()
    counts = Counter(hosts.broadcast_from_primary_host(counts))
    _log_counts(job, counts)
    return counts
