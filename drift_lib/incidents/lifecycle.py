def reconcile(scene, pages):
    return []
