from synthsift.settings.section import Section


class KafkaSettings(Section):
    pass


class Topics(Section):
    pass


class WorkerSettings(Section):
    pass
