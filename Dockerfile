# One image serves as the gateway (the entry point) and as the operator (`python -m sluicegate_operator`).
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /source
RUN python3 -m venv /opt/sluicegate
ENV PATH=/opt/sluicegate/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Dependencies come before the source, so that a change to the source reuses this layer.
COPY pyproject.toml ./
RUN python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*project["dependencies"], *project["optional-dependencies"]["operator"], sep="\n")' > requirements.txt \
 && pip install -r requirements.txt
COPY README.md LICENSE ./
COPY gateway gateway
COPY operator operator
COPY examples examples
RUN pip install --no-deps .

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
