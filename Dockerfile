# One image serves as the gateway (the entry point) and as the operator (`python -m sluicegate_operator`).
# For a build that can be repeated, pin the base: --build-arg BASE=python:3.13-slim@sha256:DIGEST
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /source
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Dependencies come before the source, so that a change to the source reuses this layer. `make lock` writes the lists.
COPY requirements requirements
RUN python3 -m venv /opt/sluicegate \
 && /opt/sluicegate/bin/pip install --require-hashes --only-binary :all: -r requirements/image.txt \
 && python3 -m venv --without-pip /opt/build \
 && /opt/sluicegate/bin/pip --python /opt/build install --require-hashes --only-binary :all: -r requirements/build.txt
COPY pyproject.toml README.md LICENSE ./
COPY gateway gateway
COPY operator operator
COPY examples examples
RUN /opt/build/bin/hatchling build --target wheel \
 && /opt/sluicegate/bin/pip install --no-index "$(echo dist/*.whl)[operator]"

FROM ${BASE}
LABEL org.opencontainers.image.title="Sluicegate" \
      org.opencontainers.image.description="Access control and content filtering for message brokers" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/sluicegate /opt/sluicegate
COPY LICENSE /licenses/LICENSE
ENV PATH=/opt/sluicegate/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["sluicegate"]
CMD ["--help"]
