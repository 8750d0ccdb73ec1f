"""Starting a gateway, as one process or as several."""

import uvloop

from sluicegate.server.gateway import Options, prepare_process
from sluicegate.server.leader import Leader
from sluicegate.server.reloading import Configuration
from sluicegate.state.location import check_option


def run(options: Options) -> None:
    """Serve until SIGTERM or SIGINT. Raises InvalidInput if the gateway cannot start."""
    check_option(options.state)
    configuration = Configuration(options.paths, options.endpoint)
    revision = configuration.first()
    leader: type[Leader] = Leader
    if options.workers > 1:
        from sluicegate.server.workers.supervisor import Supervisor

        leader = Supervisor
    prepare_process(options, revision)

    async def serve() -> None:
        await leader(options, configuration, revision).serve()

    uvloop.run(serve())
