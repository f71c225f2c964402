from synthsift.settings.section import Section


class Sources(Section):
    pass


class Limits(Section):
    pass


class ProvenanceSettings(Section):
    pass
