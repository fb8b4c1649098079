# Hydra's own messages, such as which job of a sweep is starting. Standard output is for results.
version: 1
handlers:
  console:
    class: logging.StreamHandler
    stream: ext://sys.stderr
root: {level: WARNING}
loggers:
  hydra: {level: INFO, handlers: [console], propagate: false}
  hydra_plugins: {level: INFO, handlers: [console], propagate: false}
  hydra.utils: {level: CRITICAL}  # it logs the import errors that it also raises
disable_existing_loggers: false
