"""The probe study: is the label decodable, selective and beyond the surface?"""
