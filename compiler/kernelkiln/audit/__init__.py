"""Questions about a library that is already built: is it whole, compatible and accurate?"""
