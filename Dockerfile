# A desktop with apps. docs/desktop/installing-apps.md says how to build and run it.
FROM python:3.11-slim-bookworm

COPY scripts/requirements/apt-run.txt /tmp/
RUN apt-get update \
    && grep -v '^#' /tmp/apt-run.txt | xargs apt-get install --yes --no-install-recommends \
    && rm -rf /var/lib/apt/lists/* /tmp/apt-run.txt \
    && useradd --create-home desktop

RUN --mount=target=/src pip install --no-cache-dir uv \
    && UV_PROJECT_ENVIRONMENT=/opt/deskspec uv sync --project /src --frozen --no-dev --no-editable --no-cache --compile-bytecode \
    && ln -s /opt/deskspec/bin/deskspec /usr/local/bin/

# Stock apps by name, and folders of the build context.
ARG APPS="chromium"
RUN --mount=target=/src cd /src \
    && for app in $APPS; do deskspec app install --copy --user desktop --home /home/desktop "$app" || exit; done \
    && rm -rf /var/lib/apt/lists/*

# The server is root, so that the session's user can't read its tokens. The desktop has every installed app.
# Docker refuses namespaces, so the sandbox uses Landlock. On a kernel without that, the container is the only wall.
ENV MCP_HOST=0.0.0.0
EXPOSE 18765
ENTRYPOINT ["sh", "-c", "for app in /opt/agentenv/apps/*/; do [ ! -d \"$app\" ] || set -- \"$@\" --app \"$app\"; done; /opt/deskspec/bin/python -c 'from deskspec.process.daemon import landlock; exit(not landlock.version())' || set -- --no-sandbox \"$@\"; exec deskspec up --user desktop --home /home/desktop \"$@\"", "deskspec"]
