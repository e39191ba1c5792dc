from argparse import Namespace

from lagscope.analysis.ceiling import ceiling_of
from lagscope.cli.printing import is_for_people, width_for_people, write_rows
from lagscope.cli.replaying import open_replay, run_replay
from lagscope.cli.streams import say, write_data
from lagscope.outputs.brief.summary import summary_text
from lagscope.outputs.summary import (
    SUMMARY_COLUMNS,
    Runs,
    Summary,
    ceiling_fields,
    ceiling_sentences,
)
from lagscope.outputs.times import iso_second


def run(args: Namespace) -> int:
    session = open_replay(args)
    summary, runs = Summary(session.options.window), Runs()
    session.engine.sinks += [summary, runs]
    run_replay(session, args.tz)
    for stray in filter(None, (totals.stray_time for totals in summary.servers.values())):
        say(
            "some lines are stamped far from their neighbours, such as "
            f"{iso_second(stray, args.tz)}; they are counted, but start and end leave them out"
        )
    ceilings = {name: ceiling_of(runs.of(name), args.warm_up) for name in summary.servers}
    if is_for_people(args):
        width = width_for_people(args)
        texts = []
        for name, totals in summary.servers.items():
            is_whole = totals.span and not args.where  # a part of the traffic meets no ceiling
            ceiling = ceiling_sentences(ceilings[name]) if is_whole else ()
            texts.append(summary_text(name, totals, ceiling, args.tz, width))
        write_data("\n".join(texts))
    else:
        both = zip(summary.rows(args.tz), ceilings.values(), strict=True)
        write_rows(args, SUMMARY_COLUMNS, [row | ceiling_fields(it, args.tz) for row, it in both])
    return 0
