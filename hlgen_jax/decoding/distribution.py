"""Decoding of one input on several hosts, which take its articles round-robin."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from hlgen_jax.core.documents import Article, Headline
from hlgen_jax.core.files import hash_json
from hlgen_jax.runtime import hosts

# The number of articles that each host decodes between two exchanges of results.
_ARTICLES_PER_ROUND = 1024


def distribute_over_hosts(
    stream: Callable[[Iterable[Article]], Iterator[Headline]], articles: Iterator[Article]
) -> Iterator[Headline]:
    """Yield all of `stream(articles)` on every host, each decoding a shard. Articles need ids."""
    host_index, host_count = hosts.process_info.index, hosts.process_info.count
    if host_count == 1:
        yield from stream(articles)
        return
    round_size = _ARTICLES_PER_ROUND * host_count
    while True:
        with hosts.synchronize_errors():
            local_articles, signatures = [], []
            for index, article in enumerate(islice(articles, round_size)):
                signatures.append((article.id, len(article.text)))
                if index % host_count == host_index:
                    local_articles.append(article)
            records = [result.to_record() for result in stream(local_articles)]
        message = "The processes read different articles: give them all the same input."
        hosts.check_same_on_all_hosts(hash_json(signatures), message)
        host_outputs = hosts.gather_from_hosts(records)
        for index in range(len(signatures)):
            yield Headline.from_record(host_outputs[index % host_count][index // host_count])
        if len(signatures) < round_size:
            return
